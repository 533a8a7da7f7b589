"""firescreen: a policy proxy for Firecrawl search. docs/architecture.md is the map."""

__version__ = "0.1.0"
