"""Translators' own files as training data: one module for each format, which yields its units."""
