"""A running process: listeners, reloads, stopping, and the state that outlives a policy."""
