"""Negative controls: breaks a run's stored outputs, to see whether the suite's gates would notice."""
