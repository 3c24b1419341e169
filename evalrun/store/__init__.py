"""Runs at rest: the SQLite store, results files and baselines."""
