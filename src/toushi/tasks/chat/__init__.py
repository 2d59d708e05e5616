"""Conversations in, a model that answers out."""

from toushi.config.options import Option

FLAGS = (
    "columns",
    "vocab_size",
    "max_length",
    "decoder_layers",
    "tie_embeddings",
    "max_new_tokens",
    "temperature",
    "top_k",
    "top_p",
    "seed",
    "cache",
    Option("system", str, "An instruction that opens the conversation.", command="predict"),
)
