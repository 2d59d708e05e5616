"""Sentence pairs in, a translator out."""

from dataclasses import replace
from typing import Literal

from toushi.config.options import Option

_PIPELINE = (
    Option("raw", bool, "Give the model each line as it is: no splitting, and no slots.", False),
    Option("keep", list[str], "A regular expression, whose matches are copied unchanged."),
    Option("glossary", str, "A table of terms, each with the translation to use.", is_path=True),
    Option(
        "memory", list[str], "Earlier translations: as for training, in any format.", is_path=True
    ),
)

FLAGS: tuple[Option | str, ...] = (
    *("columns", "vocab_size", "max_length", "encoder_layers", "decoder_layers", "tie_embeddings"),
    *("label_smoothing", "consistency", "beam", "n_best", "group"),
    Option(
        "memory_matches",
        bool,
        "Teach the model to work from the most similar pair. The run then keeps the pairs.",
        False,
    ),
    Option(
        "dictionary",
        str,
        "A word list to learn from: a table of words and their translations.",
        is_path=True,
    ),
    Option(
        "monolingual",
        str,
        "Text in the target language to learn from, a sentence on each line.",
        is_path=True,
    ),
    *(replace(option, command="predict") for option in _PIPELINE),
    *(replace(option, command="evaluate") for option in _PIPELINE),
    Option(
        "bleu_tokenizer",
        Literal["13a", "zh", "char", "intl", "none"],
        "How BLEU splits words; by default, as suits the references' script.",
        command="evaluate",
    ),
)
