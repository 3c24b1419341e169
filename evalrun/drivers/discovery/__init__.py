"""Which agent, if any, should take a request."""
