"""Runs in other engines' formats."""
