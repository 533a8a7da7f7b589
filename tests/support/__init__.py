"""Real processes and sockets for the tests to talk to."""
