"""A stand-in for Firecrawl: as strict as the real server, with results that are plainly made up."""
