"""Limits, their stores, the cache and failover."""
