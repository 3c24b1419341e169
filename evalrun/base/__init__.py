"""Errors, JSON, schemas, text, secrets and limits. Imports nothing else of evalrun."""
