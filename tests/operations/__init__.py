"""Reloading, stopping, watching and deploying a proxy."""
