"""Turns files into validated suites and settings."""
