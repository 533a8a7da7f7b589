"""The HTTP/1.1 server and the upstream connection pool."""
