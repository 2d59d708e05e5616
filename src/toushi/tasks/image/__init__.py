"""Labelled pictures in, a classifier out."""
