"""Runs, rescores and compares. The commands, and `evalrun.run`, are thin layers over this."""
