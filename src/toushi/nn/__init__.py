"""The Transformer of "Attention Is All You Need" (Vaswani et al., 2017), from scratch.

Read it in this order:

    positions.py    how the model learns where a token stands
    embedding.py    from ids to vectors
    masks.py        who may look at whom
    attention.py    the one idea that the rest is built around
    norms.py        what keeps the vectors at a steady size
    layers.py       attention + feed-forward + residual connections
    transformer.py  stacks of layers: encoder, decoder, and the whole model
    cache.py        how to generate without repeating work
    variant.py      what later models changed

On a first reading, skip what only later models use: `RotaryPositions`, `RelativePositions`,
`RMSNorm`, `kv_heads` and the gate. training/initialisation.py has the weights that training starts
from.

`width` in the shape comments is the paper's d_model. `observe` names a value for `toushi.record`
and returns it, so read past it; module.py has it.
"""

from toushi.nn.attention import (
    MultiHeadAttention,
    merge_heads,
    repeat_heads,
    scaled_dot_product_attention,
    split_heads,
)
from toushi.nn.cache import KeyValueCache
from toushi.nn.embedding import TokenEmbedding
from toushi.nn.layers import DecoderLayer, EncoderLayer, FeedForward
from toushi.nn.masks import causal_mask, padding_mask
from toushi.nn.module import Observable
from toushi.nn.positions import PositionalEncoding
from toushi.nn.transformer import Decoder, Encoder, LanguageModel, Stack, Transformer
from toushi.nn.variant import Variant

__all__ = [
    "Decoder", "DecoderLayer", "Encoder", "EncoderLayer", "FeedForward", "KeyValueCache",
    "LanguageModel", "MultiHeadAttention", "Observable", "PositionalEncoding", "Stack",
    "TokenEmbedding", "Transformer", "Variant", "causal_mask", "merge_heads", "padding_mask",
    "repeat_heads", "scaled_dot_product_attention", "split_heads",
]  # fmt: skip
