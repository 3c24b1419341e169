"""A file per command: read flags, call the library, set the exit code."""
