"""Pictures with captions or questions in, a model that writes about them out."""

from typing import Literal

from toushi.config.options import Option

FLAGS = (
    *("columns", "vocab_size", "max_length", "encoder_layers", "decoder_layers", "tie_embeddings"),
    *("label_smoothing", "image_size", "stem", "beam", "n_best", "group"),
    Option(
        "fusion",
        Literal["cross", "shared"],
        "Cross-attention to the picture (the default), or one sequence for both.",
        fixed=True,
    ),
)
