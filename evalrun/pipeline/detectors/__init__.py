"""Seed detectors: from a message to its intents."""
