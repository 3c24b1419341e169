"""Sentences, words and the cues that they carry."""
