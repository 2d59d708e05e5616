"""A run in another engine's format: one file for each."""
