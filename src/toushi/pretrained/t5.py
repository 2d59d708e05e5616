"""T5 (Raffel et al., 2020). Flan-T5, mT5 and MADLAD-400 have the same layout."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from toushi.console import shorten
from toushi.data.tokenizers.bpe import load_processor
from toushi.data.tokenizers.imported import Framing, ImportedPieces, list_pieces
from toushi.errors import InputError
from toushi.messages import Message, warn
from toushi.models.architecture import Architecture
from toushi.nn.positions import BUCKETS, MAX_DISTANCE
from toushi.pretrained.family import EMBEDDINGS, Family, Rule, find_activation
from toushi.pretrained.hub import ModelFiles
from toushi.pretrained.languages import write_ordinary_code
from toushi.pretrained.unigram import read_sentencepiece_model
from toushi.tasks.interchange import Pretrained, PretrainedTranslator
from toushi.validation import Count, Share, Size, require

_BLOCK = r"(encoder|decoder)\.block\.(\d+)\.layer\."
_OURS = r"\1.layers.\2."
_PROJECTIONS = {"q": "query", "k": "key", "v": "value", "o": "output"}
_ATTENTIONS = {"0.SelfAttention": "self", "1.EncDecAttention": "cross"}
_MATRICES = {"wi": "expand", "wi_0": "gate", "wi_1": "expand", "wo": "contract"}
_INSTRUCTION = re.compile(r"translate (?:from )?(.+) to (.+?)\W*", re.IGNORECASE)
_USUAL_PREFIX = "translate English to German: "


@dataclass(kw_only=True)
class T5(Family):
    vocab_size: Size = 32128
    d_model: Size = 512
    d_kv: Size = 64
    d_ff: Size = 2048
    num_layers: Size = 6
    num_decoder_layers: Size | None = None
    num_heads: Size = 8
    n_positions: Size = 512  # the length that it was trained on
    feed_forward_proj: str = "relu"
    layer_norm_epsilon: Share = 1e-6
    dropout_rate: Share = 0.1
    tie_word_embeddings: bool = True
    scale_decoder_outputs: bool | None = None  # older files say this by `tie_word_embeddings`
    pad_token_id: Count = 0
    eos_token_id: Count = 1
    decoder_start_token_id: Count | None = None
    task_specific_params: dict[str, dict[str, Any]] | None = None
    source_prefix: str | None = None  # from --prefix
    given_languages: list[str] = field(default_factory=list)  # from --languages

    prefix = ""
    required: ClassVar = {
        "relative_attention_num_buckets": BUCKETS,
        "relative_attention_max_distance": MAX_DISTANCE,
    }
    rules: ClassVar = [
        Rule("shared.weight", "shared"),
        Rule("(encoder|decoder).embed_tokens", r"\1.embedding.tokens"),
        Rule(
            r"(encoder|decoder).block.0.layer.0.SelfAttention.relative_attention_bias.weight",
            r"\1.layers.0.self_attention.relative.table",
        ),
        Rule("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias", None),  # never used
        *(
            Rule(f"{_BLOCK}{attention}.{letter}", f"{_OURS}{kind}_attention.{part}")
            for attention, kind in _ATTENTIONS.items()
            for letter, part in _PROJECTIONS.items()
        ),
        *(
            Rule(f"{_BLOCK}[12].DenseReluDense.{theirs}", f"{_OURS}feed_forward.{ours}")
            for theirs, ours in _MATRICES.items()
        ),
        Rule(_BLOCK + "0.layer_norm", _OURS + "self_residual.norm"),
        Rule(r"(decoder).block.(\d+).layer.1.layer_norm", _OURS + "cross_residual.norm"),
        Rule(_BLOCK + "[12].layer_norm", _OURS + "feed_residual.norm"),
        Rule("(encoder|decoder).final_layer_norm", r"\1.norm"),
        Rule("lm_head", "output"),
    ]

    @property
    def scales_outputs(self) -> bool:
        """The first T5 divides its last vectors by √d_model. Later ones do not."""
        given = self.scale_decoder_outputs
        return self.tie_word_embeddings if given is None else given

    def with_source_prefix(self, text: str) -> Self:
        return replace(self, source_prefix=text)

    def with_languages(self, files: ModelFiles, languages: Sequence[str]) -> Self:
        """They are only recorded: it is the prefix that the model reads."""
        return replace(self, given_languages=[*map(write_ordinary_code, languages)])

    def build_architecture(self) -> Architecture:
        activation = self.feed_forward_proj.removeprefix("gated-")
        if self.feed_forward_proj == "gated-gelu":
            activation = "gelu_new"
        return Architecture(
            d_model=self.d_model,
            n_heads=self.num_heads,
            d_k=self.d_kv,
            d_ff=self.d_ff,
            encoder_layers=self.num_layers,
            decoder_layers=self.num_decoder_layers or self.num_layers,
            dropout=self.dropout_rate,
            inner_dropout=True,
            positions="relative",
            activation=find_activation(activation),
            gated=self.feed_forward_proj.startswith("gated-"),
            rms_norm=True,
            norm_epsilon=self.layer_norm_epsilon,
            scale_embeddings=self.scales_outputs,
            tie_embeddings="all",  # unless the weights have an output layer of their own
        )

    def convert_weights(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Two of T5's scales differ from the paper's, and both can go into the weights."""
        weights = super().convert_weights(tensors)
        for name in weights:
            if name.endswith(".query.weight"):  # T5 does not divide the scores by √d_k
                weights[name] = weights[name] * math.sqrt(self.d_kv)

        found = {name: weights.pop(name) for name in ["shared", *EMBEDDINGS] if name in weights}
        require(found, Message("damage-no-embeddings", "it has no embeddings"))
        if self.scales_outputs:  # the output layer gets smaller, and the inputs are scaled back up
            found = {name: x / math.sqrt(self.d_model) for name, x in found.items()}
        # Only the tensors tell what is tied: newer files say "tied" for every model.
        shared = next(iter(found.values()))
        is_tied = all(torch.equal(x, shared) for x in found.values())
        names = EMBEDDINGS[:1] if is_tied else EMBEDDINGS
        return weights | {name: found.get(name, shared) for name in names}

    def read_preprocessing(self, files: ModelFiles, weights: dict[str, Tensor]) -> Pretrained:
        model = read_sentencepiece_model(files, "spiece.model")
        processor = load_processor(model)
        cause = Message(
            "damage-tokenizer-too-large", "the tokenizer has more pieces than the model"
        )
        require(len(processor) <= self.vocab_size, cause)
        start = self.decoder_start_token_id
        special = (
            self.pad_token_id,
            self.pad_token_id if start is None else start,
            self.eos_token_id,
        )
        cause = Message("damage-special-piece", "a special piece is missing")
        require(max(special) < len(processor), cause)
        names = dict(enumerate(processor.id_to_piece([*range(len(processor))])))
        pad, first, end = (names[number] for number in special)
        framing = Framing(pad, first, end, self.source_prefix or "")
        tokenizer = ImportedPieces(model, model, list_pieces(names, self.vocab_size), framing)
        self._check_source_prefix(tokenizer)
        named = _find_languages(framing.prefix)
        return PretrainedTranslator(tokenizer, self.n_positions, named, self.given_languages)

    def _check_source_prefix(self, tokenizer: ImportedPieces) -> None:
        if self.source_prefix is None:
            tasks = (self.task_specific_params or {}).items()
            known = [task.get("prefix") for name, task in tasks if name.startswith("translation")]
            if codes := [piece for piece in tokenizer.pieces if re.fullmatch(r"<2\w+>", piece)]:
                known = ["<2de>" if "<2de>" in codes else codes[0]]  # MADLAD-400's kind
            warn(
                "t5-needs-prefix",
                "Most T5 models translate only if an instruction opens each input. Import it again "
                'with one, such as {examples}. A model that needs none takes --prefix "".',
                examples=" / ".join(f'--prefix "{text}"' for text in known or [_USUAL_PREFIX]),
            )
        ids = tokenizer.prefix_ids
        if tokenizer.unknown in ids or 2 * len(ids) > self.n_positions:
            raise InputError(
                "unreadable-prefix",
                "The model cannot read --prefix '{prefix}'. Use only characters that its "
                "tokenizer has, and at most {limit} tokens.",
                prefix=shorten(tokenizer.framing.prefix),
                limit=self.n_positions // 2,
            )


@dataclass(kw_only=True)
class Mt5(T5):
    """Its config.json has other defaults."""

    vocab_size: Size = 250112
    d_ff: Size = 1024
    num_layers: Size = 8
    num_heads: Size = 6
    feed_forward_proj: str = "gated-gelu"
    scale_decoder_outputs: bool | None = False


def _find_languages(prefix: str) -> list[str]:
    """Return ["en", "de"] for "translate English to German:", or nothing for another prefix."""
    from babel import Locale

    found = _INSTRUCTION.fullmatch(prefix.strip())
    codes = {name.lower(): code for code, name in Locale("en").languages.items()}
    names = [name.lower() for name in found.groups()] if found else []
    return [codes[name] for name in names] if codes.keys() >= {*names} else []
