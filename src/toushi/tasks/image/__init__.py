"""Labelled pictures in, a classifier out."""

from toushi.config.options import Option

FLAGS = (
    *("columns", "encoder_layers", "label_smoothing", "image_size", "stem", "freeze", "group"),
    Option("flips", bool, "Mirror training pictures at random. It ruins digits and arrows.", True),
)
