"""Who is calling: keys, tokens, addresses and web pages."""
