"""Finds and reads the documents in a folder, a glob or a file."""
