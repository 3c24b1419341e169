"""HTTP with deadlines, retries and rate limits."""
