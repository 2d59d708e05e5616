"""GPT-2 (Radford et al., 2019)."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from toushi.data.tokenizers.pretrained import TOKENIZER_FILE, BytePieces
from toushi.errors import InputError
from toushi.models.architecture import Architecture
from toushi.pretrained.family import Family, Rule, find_activation
from toushi.pretrained.hub import ModelFiles, has_type
from toushi.tasks.interchange import Pretrained, PretrainedDecoder
from toushi.validation import Share, Size

_LAYER = r"h\.(\d+)\."
_DECODER = r"decoder.layers.\1."
_transpose = Tensor.t  # GPT-2 stores each matrix as (inputs, outputs), and torch the other way


@dataclass(kw_only=True)
class Gpt2(Family):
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

    prefix = "transformer."
    required: ClassVar = {"scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False}
    rules: ClassVar = [
        Rule("wte", "decoder.embedding.tokens"),
        Rule("wpe.weight", "decoder.embedding.positions.table"),
        Rule(_LAYER + "ln_1", _DECODER + "self_residual.norm"),
        Rule(
            _LAYER + "attn.c_attn",
            _DECODER + "self_attention.{}",
            _transpose,
            ("query", "key", "value"),
        ),
        Rule(_LAYER + "attn.c_proj", _DECODER + "self_attention.output", _transpose),
        Rule(_LAYER + "attn.(masked_)?bias", None),  # the causal mask, which toushi makes itself
        Rule(_LAYER + "ln_2", _DECODER + "feed_residual.norm"),
        Rule(_LAYER + "mlp.c_fc", _DECODER + "feed_forward.expand", _transpose),
        Rule(_LAYER + "mlp.c_proj", _DECODER + "feed_forward.contract", _transpose),
        Rule("ln_f", "decoder.norm"),
        Rule("lm_head", "output"),
    ]

    def build_architecture(self) -> Architecture:
        return Architecture(
            d_model=self.n_embd,
            n_heads=self.n_head,
            d_ff=self.n_inner or 4 * self.n_embd,
            decoder_layers=self.n_layer,
            dropout=self.resid_pdrop,
            positions="learned",
            activation=find_activation(self.activation_function),
            bias=True,
            tie_embeddings="target" if self.tie_word_embeddings else "none",
            scale_embeddings=False,
            norm_epsilon=self.layer_norm_epsilon,
        )

    def convert_weights(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Its output layer has no bias, and may be stored though it is tied."""
        weights = super().convert_weights(tensors) | {"output.bias": torch.zeros(self.vocab_size)}
        if self.tie_word_embeddings:
            weights.pop("output.weight", None)
        return weights

    def read_preprocessing(self, files: ModelFiles, weights: dict[str, Tensor]) -> Pretrained:
        has_own_files = files.find(TOKENIZER_FILE) or files.find("vocab.json")
        if not has_own_files and files.find("vocab.txt"):  # BERT's tokenizer, refused below
            tokenizer = {}
        else:
            tokenizer = files.read_tokenizer("ByteLevelBPETokenizer", "vocab.json", "merges.txt")
        if not has_type(tokenizer.get("decoder"), "ByteLevel"):
            raise InputError(
                "tokenizer-not-byte-level",
                "{name} has a tokenizer that is not byte-level, as GPT-2's is. toushi would "
                "decode its text wrongly.",
                name=files.name,
            )
        splitter = tokenizer.get("pre_tokenizer")
        if has_type(splitter, "ByteLevel"):
            files.apply_tokenizer_options(splitter, {"add_prefix_space": "add_prefix_space"})
        end = self.eos_token_id
        end = end if isinstance(end, int) and 0 <= end < self.vocab_size else None
        content = json.dumps(tokenizer, ensure_ascii=False).encode()
        return PretrainedDecoder(BytePieces(content, self.vocab_size, end), self.n_positions)
