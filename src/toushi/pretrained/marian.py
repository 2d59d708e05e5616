"""Marian (Junczys-Dowmunt et al., 2018), as in the OPUS-MT translators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import torch
from torch import Tensor

from toushi.console import shorten
from toushi.data.tokenizers.imported import LANGUAGE_CODE, Framing, ImportedPieces, list_pieces
from toushi.errors import InputError
from toushi.messages import Message, say
from toushi.models.architecture import Architecture
from toushi.nn.positions import position_angles
from toushi.pretrained.family import EMBEDDINGS, Family, Rule, find_activation
from toushi.pretrained.hub import TOKENIZER_OPTIONS, ModelFiles
from toushi.pretrained.languages import match_language, parse_language, write_ordinary_code
from toushi.tasks.interchange import Pretrained, PretrainedTranslator
from toushi.validation import Count, Share, Size, convert, require

_LAYER = r"(encoder|decoder)\.layers\.(\d+)\."
_OURS = r"\1.layers.\2."
_PROJECTIONS = {"q": "query", "k": "key", "v": "value", "out": "output"}
_ATTENTIONS = {"self_attn": "self", "encoder_attn": "cross"}


@dataclass(kw_only=True)
class Marian(Family):
    vocab_size: Size
    d_model: Size
    encoder_layers: Size
    encoder_attention_heads: Size
    encoder_ffn_dim: Size
    decoder_layers: Size
    decoder_attention_heads: Size
    decoder_ffn_dim: Size
    max_position_embeddings: Size = 1024
    activation_function: str = "gelu"
    scale_embedding: bool = False
    dropout: Share = 0.1
    tie_word_embeddings: bool = True
    decoder_start_token_id: Count | None = None
    given_languages: list[str] = field(default_factory=list)  # from --languages
    language_pieces: list[str] = field(default_factory=list)  # the model's own codes for them

    prefix = "model."
    required: ClassVar = {"share_encoder_decoder_embeddings": True}
    rules: ClassVar = [
        Rule("shared.weight", "shared"),
        Rule("(encoder|decoder).embed_tokens", r"\1.embedding.tokens"),
        Rule("(encoder|decoder).embed_positions.weight", r"\1.embedding.positions.table"),
        *(
            Rule(f"{_LAYER}{attention}.{letter}_proj", f"{_OURS}{kind}_attention.{part}")
            for attention, kind in _ATTENTIONS.items()
            for letter, part in _PROJECTIONS.items()
        ),
        Rule(_LAYER + "self_attn_layer_norm", _OURS + "self_residual.norm"),
        Rule(_LAYER + "encoder_attn_layer_norm", _OURS + "cross_residual.norm"),
        Rule(_LAYER + "fc1", _OURS + "feed_forward.expand"),
        Rule(_LAYER + "fc2", _OURS + "feed_forward.contract"),
        Rule(_LAYER + "final_layer_norm", _OURS + "feed_residual.norm"),
        Rule("lm_head", "output"),
        Rule("final_logits_bias", "output.bias", lambda x: x[0]),
    ]

    def with_languages(self, files: ModelFiles, languages: Sequence[str]) -> Self:
        """A code names only the target. The model finds the source's language by itself."""
        if not languages:
            return self
        source, target = languages
        if codes := [*filter(LANGUAGE_CODE.fullmatch, files.read_json("vocab.json"))]:
            code = match_language(target, codes)
            ordinary = [write_ordinary_code(source), write_ordinary_code(target, code)]
            return replace(self, given_languages=ordinary, language_pieces=[code])
        ordinary = [*map(write_ordinary_code, languages)]
        named = _read_languages(files)
        if named and named != [parse_language(code).base for code in ordinary]:
            raise InputError(
                "model-for-other-languages",
                "{name} translates only {source} into {target}. Leave out --languages, or take "
                "another model.",
                name=files.name,
                source=named[0],
                target=named[1],
            )
        return replace(self, given_languages=ordinary)

    def build_architecture(self) -> Architecture:
        return Architecture(
            d_model=self.d_model,
            encoder_layers=self.encoder_layers,
            n_heads=self.encoder_attention_heads,
            d_ff=self.encoder_ffn_dim,
            decoder_layers=self.decoder_layers,
            decoder_heads=self.decoder_attention_heads,
            decoder_d_ff=self.decoder_ffn_dim,
            dropout=self.dropout,
            norm="post",
            positions="learned",  # a table, since its sinusoids are not laid out as the paper's
            activation=find_activation(self.activation_function),
            bias=True,
            tie_embeddings="all" if self.tie_word_embeddings else "none",
            scale_embeddings=self.scale_embedding,
        )

    def convert_weights(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Files differ in which copies of a tied matrix they hold, and may omit the sinusoids."""
        weights = super().convert_weights(tensors)
        found = {name: weights.pop(name) for name in ["shared", *EMBEDDINGS] if name in weights}
        require(found, Message("damage-no-embeddings", "it has no embeddings"))
        shared = next(iter(found.values()))
        for name in EMBEDDINGS[:1] if self.tie_word_embeddings else EMBEDDINGS:
            weights[name] = found.get(name, shared)
        table = self.tabulate_positions()
        tables = {f"{side}.embedding.positions.table": table for side in ("encoder", "decoder")}
        return tables | {"output.bias": torch.zeros(self.vocab_size)} | weights

    def tabulate_positions(self) -> Tensor:
        angles = position_angles(self.max_position_embeddings, self.d_model)
        return torch.cat([angles.sin(), angles.cos()], dim=1)[:, : self.d_model].float()

    def read_preprocessing(self, files: ModelFiles, weights: dict[str, Tensor]) -> Pretrained:
        files.require_options(TOKENIZER_OPTIONS, {"separate_vocabs": False})
        source = files.require("source.spm").read_bytes()
        target = files.require("target.spm").read_bytes()
        files.require("vocab.json")
        numbers = convert(files.read_json("vocab.json"), dict[str, Count])
        names = {number: piece for piece, number in numbers.items()}
        cause = Message("damage-vocab-too-large", "vocab.json has more pieces than the model")
        require(max(names, default=0) < self.vocab_size, cause)
        pieces = list_pieces(names, self.vocab_size)
        tokenizer = ImportedPieces(
            source, target, pieces, Framing(code="".join(self.language_pieces))
        )
        cause = Message("damage-start-token", "its decoder does not start with <pad>")
        require(self.decoder_start_token_id in (None, tokenizer.start), cause)
        codes = [*filter(LANGUAGE_CODE.fullmatch, pieces)]
        if codes and not self.language_pieces:
            say(
                "target-language-codes",
                "Choose the language to write with --languages, or start each input with its code: "
                "{codes}",
                codes=shorten(" ".join(codes), 200),
            )
        length = self.max_position_embeddings
        return PretrainedTranslator(tokenizer, length, _read_languages(files), self.given_languages)


def _read_languages(files: ModelFiles) -> list[str]:
    """Return nothing if a side is a group of languages, which has no two-letter code."""
    options = files.read_json(TOKENIZER_OPTIONS)
    named = [parse_language(str(options.get(f"{side}_lang"))).base for side in ("source", "target")]
    return named if all(len(code) == 2 for code in named) else []
