"""The options of a model. One line here makes a field, a flag and a config key."""

from dataclasses import dataclass
from typing import Annotated, Literal

from toushi.config.options import settable


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The defaults are those that learn fastest. A stack that a task lacks has 0 layers."""

    # The choices that `nn/variant.py` explains. That module needs torch, and help must not wait.
    norm: Annotated[
        Literal["post", "pre"], settable("Normalise after each sublayer as in 2017, or before it.")
    ] = "pre"
    positions: Annotated[
        Literal["sinusoidal", "learned", "rotary", "relative", "none"],
        settable("Vectors added to the embeddings, or a rotation or a bias inside attention."),
    ] = "rotary"
    activation: Annotated[
        Literal["relu", "gelu", "gelu-tanh", "silu"],
        settable("gelu-tanh is GPT-2's, and silu Llama's."),
    ] = "relu"
    bias: Annotated[bool, settable("Biases in linear layers and norms.")] = False
    inner_dropout: Annotated[bool, settable("Dropout in attention and feed-forward too.")] = False
    # These three let the weights of GPT-2, BERT and ViT load as they are.
    scale_embeddings: bool = True
    embedding_norm: bool = False
    norm_epsilon: float = 1e-5
    rms_norm: Annotated[bool, settable("RMSNorm in place of layer norm.", default=False)] = False
    gated: Annotated[bool, settable("A gate in each feed-forward layer.", default=False)] = False
    kv_heads: Annotated[
        int | None, settable("Keys and values in self-attention, each for a group of heads.")
    ] = None
    rotary_base: float = 10000.0
    d_k: int | None = None  # T5's heads need not add up to the width

    # The sizes.
    d_model: Annotated[int, settable("Each vector's width.", range=(2, 16_384), saves_memory=True)]
    n_heads: Annotated[int, settable("Attention heads; they must divide the width.")]
    d_ff: Annotated[int, settable("Feed-forward width.", range=(1, 65_536), saves_memory=True)]
    encoder_layers: Annotated[
        int, settable("Layers in the encoder.", range=(1, 256), general=False)
    ] = 0
    decoder_layers: Annotated[
        int, settable("Layers in the decoder.", range=(1, 256), general=False)
    ] = 0
    dropout: Annotated[float, settable("The share of values dropped.", range=(0, 0.99))] = 0.0
    tie_embeddings: Annotated[
        Literal["none", "target", "all"],
        settable("The embeddings whose weights the output layer shares.", general=False),
    ] = "target"
    # A pretrained translator's decoder may differ from its encoder.
    decoder_heads: int | None = None
    decoder_d_ff: int | None = None
