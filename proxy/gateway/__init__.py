"""One call, from its arguments to its results."""
