"""Whether a caller may call now."""
