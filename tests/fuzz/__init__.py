"""Coverage-guided fuzzing of everything that the proxy parses for itself."""
