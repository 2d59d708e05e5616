"""Llama (Touvron et al., 2023), and the models of its shape, such as SmolLM2 and TinyLlama."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from toushi.data.tokenizers.pretrained import TOKENIZER_FILE, BytePieces
from toushi.errors import InputError
from toushi.models.architecture import Architecture
from toushi.pretrained.chat import add_chat_template
from toushi.pretrained.family import Family, Rule, find_activation
from toushi.pretrained.hub import ModelFiles, has_type
from toushi.tasks.interchange import Pretrained, PretrainedDecoder
from toushi.validation import Count, Positive, Size, convert

_LAYER = r"layers\.(\d+)\."
_DECODER = r"decoder.layers.\1."


@dataclass(kw_only=True)
class Llama(Family):
    vocab_size: Size
    hidden_size: Size
    intermediate_size: Size
    num_hidden_layers: Size
    num_attention_heads: Size
    num_key_value_heads: Size | None = None
    head_dim: Size | None = None
    hidden_act: str = "silu"
    max_position_embeddings: Size = 2048
    rms_norm_eps: Positive = 1e-6
    rope_theta: Positive = 10000.0
    rope_scaling: dict[str, Any] | None = None
    rope_parameters: dict[str, Any] | None = None  # the last two, as newer files have them
    tie_word_embeddings: bool = False
    eos_token_id: Count | list[Count] | None = 2

    prefix = "model."
    required: ClassVar = {
        "attention_bias": False,
        "mlp_bias": False,
        "rope_interleaved": False,
        "partial_rotary_factor": 1.0,
        "quantization_config": None,
    }
    rules: ClassVar = [
        Rule("embed_tokens", "decoder.embedding.tokens"),
        Rule(_LAYER + "input_layernorm", _DECODER + "self_residual.norm"),
        Rule(_LAYER + "self_attn.q_proj", _DECODER + "self_attention.query"),
        Rule(_LAYER + "self_attn.k_proj", _DECODER + "self_attention.key"),
        Rule(_LAYER + "self_attn.v_proj", _DECODER + "self_attention.value"),
        Rule(_LAYER + "self_attn.o_proj", _DECODER + "self_attention.output"),
        Rule(_LAYER + "self_attn.rotary_emb.inv_freq", None),  # it follows from rope_theta
        Rule(_LAYER + "post_attention_layernorm", _DECODER + "feed_residual.norm"),
        Rule(_LAYER + "mlp.gate_proj", _DECODER + "feed_forward.gate"),
        Rule(_LAYER + "mlp.up_proj", _DECODER + "feed_forward.expand"),
        Rule(_LAYER + "mlp.down_proj", _DECODER + "feed_forward.contract"),
        Rule("norm", "decoder.norm"),
        Rule("lm_head", "output"),
    ]

    def build_architecture(self) -> Architecture:
        d_k = self.hidden_size // self.num_attention_heads
        if self.head_dim not in (None, d_k):
            raise InputError(
                "unsupported-head-width",
                "The model has head_dim={given}, and toushi only {d_k}.",
                given=self.head_dim,
                d_k=d_k,
            )
        return Architecture(
            d_model=self.hidden_size,
            n_heads=self.num_attention_heads,
            kv_heads=self.num_key_value_heads,
            d_ff=self.intermediate_size,
            decoder_layers=self.num_hidden_layers,
            activation=find_activation(self.hidden_act),
            gated=True,
            rms_norm=True,
            norm_epsilon=self.rms_norm_eps,
            rotary_base=self._read_rotary_base(),
            tie_embeddings="target" if self.tie_word_embeddings else "none",
            scale_embeddings=False,
        )

    def convert_weights(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        weights = super().convert_weights(tensors)
        if self.tie_word_embeddings:
            weights.pop("output.weight", None)
        return weights

    def read_preprocessing(self, files: ModelFiles, weights: dict[str, Tensor]) -> Pretrained:
        files.require(TOKENIZER_FILE)
        tokenizer = files.read_json(TOKENIZER_FILE)
        has_bytes = convert(tokenizer.get("model"), dict[str, Any]).get("byte_fallback")
        if not (has_bytes or has_type(tokenizer.get("decoder"), "ByteLevel")):
            raise InputError(
                "tokenizer-without-bytes",
                "{name} has a tokenizer that is not byte-level and has no byte_fallback. "
                "toushi would decode its text wrongly.",
                name=files.name,
            )
        given = files.read_json("generation_config.json").get("eos_token_id", self.eos_token_id)
        ends = convert([given] if isinstance(given, int) else given or [], list[Count])
        content = json.dumps(tokenizer, ensure_ascii=False).encode()
        pieces = BytePieces(content, self.vocab_size, ends[0] if ends else None)
        return add_chat_template(
            PretrainedDecoder(pieces, self.max_position_embeddings), files, ends
        )

    def _read_rotary_base(self) -> float:
        name = "rope_scaling" if self.rope_scaling else "rope_parameters"
        given = getattr(self, name) or {}
        is_whole = given.get("partial_rotary_factor", 1) == 1
        if given.get("rope_type", given.get("type", "default")) != "default" or not is_whole:
            raise InputError(
                "unsupported-rotary-scaling",
                "The model has {name}={given}, and toushi only plain rotary positions.",
                name=name,
                given=given,
            )
        return convert(given.get("rope_theta", self.rope_theta), float)
