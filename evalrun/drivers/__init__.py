"""A package per kind of decision: its files, requests, oracles and metrics."""
