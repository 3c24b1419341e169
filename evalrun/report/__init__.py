"""Renders an analysed run, and never computes a score."""
