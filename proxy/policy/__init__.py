"""A YAML file, compiled to immutable rules, and what can be said about them."""
