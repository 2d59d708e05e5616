"""From bytes to lines, rows and pixels."""
