"""The read-only admin listener and its console."""
