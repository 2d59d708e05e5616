"""Other people's weights in toushi's own layers: one file for each family."""
