"""Files in, examples out. Nothing here knows about models."""
