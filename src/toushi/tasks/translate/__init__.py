"""Sentence pairs in, a translator out."""
