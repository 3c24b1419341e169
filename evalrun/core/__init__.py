"""Shared types, protocols and arithmetic. Imports nothing else of evalrun."""
