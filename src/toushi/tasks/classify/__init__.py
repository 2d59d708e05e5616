"""Labelled texts in, a classifier out."""

from toushi.config.options import Option

FLAGS = (
    "columns",
    "vocab_size",
    "max_length",
    "encoder_layers",
    "label_smoothing",
    "freeze",
    "group",
    Option(
        "min_confidence",
        float,
        'Answer "unsure" where the likeliest label has a lower probability.',
        range=(0, 1),
        command="predict",
    ),
)
