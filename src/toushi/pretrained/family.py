"""How GPT-2, BERT and ViT checkpoints map onto toushi's own layers: one table for each."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from toushi.errors import InputError
from toushi.models.architecture import Architecture
from toushi.validation import Share, Size, require

Config = Mapping[str, Any]


class Rule(NamedTuple):
    """`ours` may use the groups of `theirs`, and ".weight" or ".bias" carries over."""

    theirs: str
    ours: str | None  # None: toushi has no use for it
    convert: Callable[[Tensor], Tensor] = lambda x: x
    parts: tuple[str, ...] = ("",)  # the tensor is these, one under the other; {} in `ours`


class Family(NamedTuple):
    task: str
    prefix: str  # in front of every name but the head's, unless the model is bare
    config: type[Any]  # what is read of config.json, with the defaults of what it may leave out
    required: Config  # options that toushi's layers have in only one form
    architecture: Callable[[Config], Architecture]
    rules: list[Rule]


@dataclass(kw_only=True)
class ModelConfig:
    model_type: str
    architectures: list[str] | None = None
    id2label: dict[str, str] | None = None


@dataclass(kw_only=True)
class Gpt2Config(ModelConfig):
    vocab_size: Size
    n_positions: Size
    n_embd: Size
    n_head: Size
    n_layer: Size
    n_inner: Size | None = None
    resid_pdrop: Share = 0.1
    tie_word_embeddings: bool = True
    eos_token_id: int | list[int] | None = None
    activation_function: str = "gelu_new"
    layer_norm_epsilon: float = 1e-5


@dataclass(kw_only=True)
class EncoderConfig(ModelConfig):
    hidden_size: Size
    num_attention_heads: Size
    intermediate_size: Size
    num_hidden_layers: Size
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: Share = 0.1


@dataclass(kw_only=True)
class BertConfig(EncoderConfig):
    vocab_size: Size
    max_position_embeddings: Size


@dataclass(kw_only=True)
class VitConfig(EncoderConfig):
    image_size: Size
    patch_size: Size


def _transposed(x: Tensor) -> Tensor:
    """GPT-2 stores each matrix as (inputs, outputs), and torch as (outputs, inputs)."""
    return x.t()


def _activation(name: str) -> Any:
    known = {
        "relu": "relu",
        "gelu": "gelu",
        "gelu_new": "gelu-tanh",
        "gelu_pytorch_tanh": "gelu-tanh",
    }
    if name not in known:
        raise InputError(f"toushi has no activation '{name}'. It has: {', '.join(known)}.")
    return known[name]


def _gpt2(config: Config) -> Architecture:
    return Architecture(
        d_model=config["n_embd"],
        n_heads=config["n_head"],
        d_ff=config["n_inner"] or 4 * config["n_embd"],
        decoder_layers=config["n_layer"],
        dropout=config["resid_pdrop"],
        positions="learned",
        activation=_activation(config["activation_function"]),
        bias=True,
        tie_embeddings="target" if config["tie_word_embeddings"] else "none",
        scale_embeddings=False,
        norm_epsilon=config["layer_norm_epsilon"],
    )


def _encoder(config: Config) -> Architecture:
    is_bert = config["model_type"] == "bert"
    return Architecture(
        d_model=config["hidden_size"],
        n_heads=config["num_attention_heads"],
        d_ff=config["intermediate_size"],
        encoder_layers=config["num_hidden_layers"],
        dropout=config["hidden_dropout_prob"],
        norm="post" if is_bert else "pre",
        positions="learned",
        activation=_activation(config["hidden_act"]),
        bias=True,
        scale_embeddings=False,
        embedding_norm=is_bert,
        norm_epsilon=config["layer_norm_eps"],
    )


_H, _DECODER = r"h\.(\d+)\.", r"decoder.layers.\1."
GPT2 = Family(
    "lm",
    "transformer.",
    Gpt2Config,
    {"scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False},
    _gpt2,
    [
        Rule("wte", "decoder.embedding.tokens"),
        Rule("wpe.weight", "decoder.embedding.positions.table"),
        Rule(_H + "ln_1", _DECODER + "self_residual.norm"),
        Rule(
            _H + "attn.c_attn",
            _DECODER + "self_attention.{}",
            _transposed,
            ("query", "key", "value"),
        ),
        Rule(_H + "attn.c_proj", _DECODER + "self_attention.output", _transposed),
        Rule(_H + "attn.(masked_)?bias", None),  # the causal mask, which toushi makes itself
        Rule(_H + "ln_2", _DECODER + "feed_residual.norm"),
        Rule(_H + "mlp.c_fc", _DECODER + "feed_forward.expand", _transposed),
        Rule(_H + "mlp.c_proj", _DECODER + "feed_forward.contract", _transposed),
        Rule("ln_f", "decoder.norm"),
        Rule("lm_head", "output"),
    ],
)

_LAYER, _ENCODER = r"encoder\.layer\.(\d+)\.", r"encoder.layers.\1."
_ENCODER_RULES = [
    Rule(
        _LAYER + "attention.(?:self|attention).(query|key|value)", _ENCODER + r"self_attention.\2"
    ),
    Rule(_LAYER + "attention.output.dense", _ENCODER + "self_attention.output"),
    Rule(_LAYER + "intermediate.dense", _ENCODER + "feed_forward.expand"),
    Rule(_LAYER + "output.dense", _ENCODER + "feed_forward.contract"),
    Rule("pooler.dense", None),  # a head for whole inputs, which no classifier here reads
    Rule("classifier", "output"),
]
BERT = Family(
    "tag",
    "bert.",
    BertConfig,
    {"position_embedding_type": "absolute", "is_decoder": False, "pad_token_id": 0},
    _encoder,
    [
        Rule("embeddings.word_embeddings", "encoder.embedding.tokens"),
        # One sentence at a time has only type 0, so that type's vector is added to every position.
        Rule("embeddings.position_embeddings.weight", "encoder.embedding.positions.table"),
        Rule(
            "embeddings.token_type_embeddings.weight",
            "encoder.embedding.positions.table",
            lambda x: x[0],
        ),
        Rule("embeddings.(position|token_type)_ids", None),  # 0, 1, 2 and so on
        Rule("embeddings.LayerNorm", "encoder.embedding.norm"),
        Rule(_LAYER + "attention.output.LayerNorm", _ENCODER + "self_residual.norm"),
        Rule(_LAYER + "output.LayerNorm", _ENCODER + "feed_residual.norm"),
        # The heads of pretraining, and of question answering.
        Rule(r"cls.predictions(.decoder|.transform.dense|.transform.LayerNorm)?", None),
        Rule("cls.seq_relationship|qa_outputs", None),
        *_ENCODER_RULES,
    ],
)
VIT = Family(
    "image",
    "vit.",
    VitConfig,
    {"qkv_bias": True, "num_channels": 3},
    _encoder,
    [
        Rule("embeddings.cls_token", "embedding.class_token"),
        Rule("embeddings.position_embeddings", "embedding.positions.table", lambda x: x[0]),
        Rule("embeddings.patch_embeddings.projection", "embedding.stem"),
        Rule(_LAYER + "layernorm_before", _ENCODER + "self_residual.norm"),
        Rule(_LAYER + "layernorm_after", _ENCODER + "feed_residual.norm"),
        Rule("layernorm", "encoder.norm"),
        *_ENCODER_RULES,
    ],
)

FAMILIES = {"gpt2": GPT2, "bert": BERT, "vit": VIT}
_ENDINGS = {"": "", ".weight": ".weight", ".bias": ".bias", ".gamma": ".weight", ".beta": ".bias"}


def renamed(family: Family, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Under toushi's names. Two tensors with the same destination are added together."""
    weights: dict[str, Tensor] = {}
    for name, tensor in tensors.items():
        rule, destination = _explained(family, name)
        require(not destination or (tensor.dim() and tensor.numel()), f"{name} is empty")
        for part, x in zip(rule.parts, _cut(rule, tensor), strict=True) if destination else ():
            ours = destination.format(part)
            require(weights.get(ours, x).shape[-1:] == x.shape[-1:], f"{name} has the wrong width")
            weights[ours] = weights[ours] + x if ours in weights else x
    return weights


def _cut(rule: Rule, tensor: Tensor) -> tuple[Tensor, ...]:
    return rule.convert(tensor.float()).tensor_split(len(rule.parts))


def _explained(family: Family, name: str) -> tuple[Rule, str]:
    bare = name.removeprefix(family.prefix)
    for rule in family.rules:
        for theirs, ours in _ENDINGS.items():
            if bare.endswith(theirs) and (
                found := re.fullmatch(rule.theirs, bare.removesuffix(theirs))
            ):
                return rule, found.expand(rule.ours) + ours if rule.ours else ""
    raise InputError(
        f"toushi cannot explain the tensor '{name}', so the model would not be the same."
    )
