"""Tagged words in, a tagger out."""

FLAGS = ("columns", "vocab_size", "max_length", "encoder_layers", "label_smoothing", "freeze")
