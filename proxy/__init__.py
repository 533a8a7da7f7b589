"""firescreen: a policy proxy for Firecrawl. docs/architecture.md is the map."""

__version__ = "0.2.0"
