"""Reading pairs, glossaries and translation memories from the user's files."""
