"""M2M100 (Fan et al., 2020). NLLB (NLLB Team, 2022) is the same model with another tokenizer.

The encoder reads   SOURCE'S CODE, text, </s>
The decoder reads   </s>, TARGET'S CODE, text
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor

from toushi.data.tokenizers.imported import Framing, ImportedPieces
from toushi.errors import InputError
from toushi.messages import Message, say
from toushi.models.architecture import Architecture
from toushi.pretrained.family import EMBEDDINGS, Rule
from toushi.pretrained.hub import ModelFiles
from toushi.pretrained.languages import list_scripts, match_language, write_ordinary_code
from toushi.pretrained.m2m100_pieces import read_pieces
from toushi.pretrained.marian import Marian
from toushi.tasks.interchange import Pretrained, PretrainedTranslator
from toushi.validation import Count, require

_TIED = ("shared.weight", "embed_tokens.weight", "lm_head.weight")


@dataclass(kw_only=True)
class M2M100(Marian):
    """Its layers have the names of Marian's, but the norm comes first in them."""

    activation_function: str = "relu"
    scale_embedding: bool = True
    pad_token_id: Count = 1
    eos_token_id: Count = 2
    decoder_start_token_id: Count | None = 2

    required: ClassVar = {}
    rules: ClassVar = [
        *Marian.rules,
        Rule("(encoder|decoder).layer_norm", r"\1.norm"),
        Rule("(encoder|decoder).embed_positions.weights", None),  # older files have the sinusoids
    ]

    def with_languages(self, files: ModelFiles, languages: Sequence[str]) -> Self:
        if not languages:
            raise InputError(
                "languages-needed",
                "{name} translates between many languages. Name your two, as in --languages en,zh.",
                name=files.name,
            )
        source, target = languages
        own = read_pieces(files).codes
        codes = [match_language(source, own, is_source=True), match_language(target, own)]
        ordinary = [*map(write_ordinary_code, languages, codes)]
        return replace(self, given_languages=ordinary, language_pieces=codes)

    def build_architecture(self) -> Architecture:
        return replace(super().build_architecture(), norm="pre")

    def convert_weights(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """A file may name the tied matrix four times, and in float32 each would be a gigabyte."""
        copies = [name for name in tensors if name.endswith(_TIED) and self.tie_word_embeddings]
        return super().convert_weights({k: x for k, x in tensors.items() if k not in copies[1:]})

    def tabulate_positions(self) -> Tensor:
        """As in fairseq, positions are counted from the id after that of <pad>.

        The slowest speed is exactly 1 / 10000, which the paper's only approaches.
        """
        half = self.d_model // 2
        require(half > 1, Message("damage-too-narrow", "it is too narrow for its positions"))
        speeds = torch.exp(torch.arange(half) * (-math.log(10000) / (half - 1)))
        positions = self.pad_token_id + 1 + torch.arange(self.max_position_embeddings)
        angles = torch.outer(positions.float(), speeds)
        padding = torch.zeros(len(angles), self.d_model % 2)
        return torch.cat([angles.sin(), angles.cos(), padding], dim=1)

    def read_preprocessing(self, files: ModelFiles, weights: dict[str, Tensor]) -> Pretrained:
        """Remove from `weights` the embeddings that only other languages need."""
        pieces = read_pieces(files)
        codes = self.language_pieces
        names = {number: piece for piece, number in pieces.ids.items()}
        start = self.decoder_start_token_id
        special = [
            self.pad_token_id,
            self.eos_token_id,
            self.eos_token_id if start is None else start,
        ]
        cause = Message("damage-special-piece", "a special piece is missing")
        require(names.keys() >= {*special}, cause)
        pad, end, lead = (names[number] for number in special)

        # Text in any language has names, units and code in Latin letters.
        scripts = {"Latn"}.union(*map(list_scripts, [*self.given_languages, *codes]))
        kept = pieces.keep_scripts(scripts, also=[pad, end, lead, *codes])
        rows = torch.tensor([*kept.ids.values()])
        for name in weights.keys() & {*EMBEDDINGS, "output.bias"}:
            cause = Message(
                "damage-tokenizer-too-large", "the tokenizer has more pieces than the model"
            )
            require(rows.max() < len(weights[name]), cause)
            weights[name] = weights[name][rows]
        say(
            "pieces-kept",
            "From {source} into {target}. Kept {kept:,} of {pieces:,} pieces, for these scripts: "
            "{scripts}.",
            source=codes[0],
            target=codes[1],
            kept=len(rows),
            pieces=self.vocab_size,
            scripts=", ".join(sorted(scripts)),
        )
        framing = Framing(pad, codes[1], end, code=codes[0], lead=lead)
        tokenizer = ImportedPieces(kept.model, kept.model, [*kept.ids], framing)
        max_length = self.max_position_embeddings - 1  # the decoder's lead takes one position
        return PretrainedTranslator(tokenizer, max_length, [], self.given_languages)
