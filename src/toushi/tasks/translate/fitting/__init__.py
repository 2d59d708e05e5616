"""Learning from the training pairs: the preprocessor, the examples and the training recipe."""
