"""The run folder, and the one safe way to write."""
