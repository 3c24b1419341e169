"""Checks the checks: draws trials for people to label, and compares their labels with the verdicts."""
