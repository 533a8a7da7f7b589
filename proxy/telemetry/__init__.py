"""Audit lines, diagnostics and metrics."""
