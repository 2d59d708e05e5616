"""The flags that apply besides the general ones. A name stands for one of `config/settings.py`."""

from typing import Literal

from toushi.config.options import Option

FLAGS = (
    *("columns", "vocab_size", "max_length", "encoder_layers", "decoder_layers", "tie_embeddings"),
    *("label_smoothing", "image_size", "stem", "beam", "n_best"),
    Option(
        "fusion",
        Literal["cross", "shared"],
        "Cross-attention to the picture (the default), or one sequence for both.",
        fixed=True,
    ),
)
