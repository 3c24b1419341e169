"""Metrics, gates, comparisons and findings: pure functions over stored trials."""
