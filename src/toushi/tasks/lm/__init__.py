"""Running text in, a model that continues it out."""

from functools import partial
from math import inf

from toushi.config.options import Option

sampling = partial(Option, command="predict")

FLAGS = (
    "vocab_size",
    "max_length",
    "decoder_layers",
    "tie_embeddings",
    sampling("max_new_tokens", int, "How much to write (default 200).", range=(0, 1_000_000)),
    sampling(
        "temperature", float, "0 is greedy; higher is wilder (lm: 0.8; chat: 0).", range=(0, inf)
    ),
    sampling("top_k", int, "Draw only from this many of the likeliest tokens.", range=(0, inf)),
    sampling("top_p", float, "Draw only from the fewest tokens this likely in all.", range=(0, 1)),
    sampling("seed", int, "Another seed gives another text.", range=(0, 2**32 - 1)),
    sampling("cache", bool, "The key/value cache. Turn it off to see what it saves.", True),
)
