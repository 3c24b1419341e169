"""Means, intervals, paired tests and calibration: arithmetic that knows nothing of runs."""
