"""Sentence pairs in, a translator out."""

from typing import Literal

from toushi.config.options import Option

FLAGS = (
    *("columns", "vocab_size", "max_length", "encoder_layers", "decoder_layers", "tie_embeddings"),
    *("label_smoothing", "beam", "n_best"),
    Option(
        "bleu_tokenizer",
        Literal["13a", "zh", "char", "intl", "none"],
        "How BLEU splits words; by default, as suits the references' script.",
        command="evaluate",
    ),
)
