"""One module a command, each with a `run`, so that a command imports only what it needs."""
