"""What Firecrawl accepts, charges and answers, and a mock of it."""
