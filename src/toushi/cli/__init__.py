"""The `toushi` command: argument parsing and printing."""
