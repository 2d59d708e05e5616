"""An imported translator's tokenizer: a sentencepiece model for each side, and one list of pieces.

Marian has two such models. T5 and NLLB have one, which serves both sides.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from sentencepiece import SentencePieceProcessor

from toushi.data.tokenizers.bpe import MODEL_FILE, Tokenizer, load_processor
from toushi.messages import Message
from toushi.validation import parse, require

TARGET_FILE = "tokenizer.target.model"
PIECES_FILE = "tokenizer.pieces.json"
LANGUAGE_CODE = re.compile(r">>\w+<<")  # opens a source, if the model writes several languages
_BYTE = re.compile("<0x([0-9A-F]{2})>")
_NO_TEXT = re.compile(
    r"<unused \d+>|▁?<extra_id_\d+>"
)  # the second marks a gap in T5's pretraining


@dataclass(frozen=True)
class Framing:
    """What stands around a text. The defaults are Marian's."""

    pad: str = "<pad>"
    start: str = "<pad>"  # of the decoder
    end: str = "</s>"
    prefix: str = ""  # text that opens every source, such as T5's instruction
    code: str = ""  # a language's piece that opens every source, unless the source has its own
    lead: str = ""  # a piece that the decoder reads before `start`


def list_pieces(names: Mapping[int, str], size: int) -> list[str]:
    """Return a name for each of a model's `size` embeddings. It may have more than it uses."""
    return [names.get(number, f"<unused {number}>") for number in range(size)]


class ImportedPieces(Tokenizer):
    """Few of these tokenizers have pieces for bytes, so a character that they lack is unknown."""

    def __init__(self, source: bytes, target: bytes, pieces: list[str], framing: Framing) -> None:
        self.model = source
        self.target_model = target
        self.pieces = pieces
        self.framing = framing
        self._source = load_processor(source)
        self._target = self._source if target == source else load_processor(target)
        self._ids = {piece: index for index, piece in enumerate(pieces)}
        special = [framing.pad, framing.start, framing.end, "<unk>"]
        cause = Message("damage-special-piece", "a special piece is missing")
        require(self._ids.keys() >= {*special}, cause)
        self.pad, self.start, self.end, self.unknown = self.ids_of(special)
        self.reserved = self.ids_of([*filter(_NO_TEXT.fullmatch, pieces), framing.code])
        (self.prefix_ids,) = self._encode_with(self._source, [framing.prefix])
        self.prefix_ids = [*self.ids_of([framing.code]), *self.prefix_ids]
        self.lead_ids = self.ids_of([framing.lead])
        self._adds_space = True
        self.piece_bytes = [*map(_spell_piece, pieces)]
        for index in self.ids_of(special):
            self.piece_bytes[index] = b""

    @classmethod
    def restore(cls, read: Callable[[str], bytes], framing: Framing) -> Self:
        pieces = parse(read(PIECES_FILE), list[str])
        return cls(read(MODEL_FILE), read(TARGET_FILE), pieces, framing)

    def files(self) -> dict[str, bytes]:
        pieces = json.dumps(self.pieces, ensure_ascii=False).encode()
        return {MODEL_FILE: self.model, TARGET_FILE: self.target_model, PIECES_FILE: pieces}

    def with_symbols(self, symbols: str) -> Self:
        """Add no pieces for slots: the model gets stand-ins, which it can copy already."""
        return self

    def with_pieces_for(self, sources: Sequence[str], targets: Sequence[str]) -> Self:
        """sentencepiece gives the text of what it does not know, so only the list must grow."""
        texts = [LANGUAGE_CODE.sub("", source, count=1) for source in sources]
        cut = _cut_texts(self._source, texts) + _cut_texts(self._target, targets)
        unknown = {piece for pieces in cut for piece in pieces} - self._ids.keys()
        new = sorted({*"".join(unknown)} - self._ids.keys())
        if not new:
            return self
        return type(self)(self.model, self.target_model, self.pieces + new, self.framing)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        codes = [found[0] if found else "" for found in map(LANGUAGE_CODE.match, texts)]
        rest = self._encode_with(self._source, [*map(str.removeprefix, texts, codes)])
        pairs = zip(codes, rest, strict=True)
        return [[*(self.ids_of([code]) or self.prefix_ids), *ids] for code, ids in pairs]

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return self._encode_with(self._target, texts)

    def ids_of(self, pieces: Iterable[str]) -> list[int]:
        return [self._ids[piece] for piece in pieces if piece in self._ids]

    def target_ids(self) -> list[int]:
        return self.ids_of(self._target.id_to_piece([*range(len(self._target))]))

    def _encode_with(self, side: SentencePieceProcessor, texts: Sequence[str]) -> list[list[int]]:
        cut = _cut_texts(side, texts)
        return [[index for piece in pieces for index in self._find_ids(piece)] for pieces in cut]

    def _find_ids(self, piece: str) -> list[int]:
        """sentencepiece joins the characters that it lacks, but the list may have gained them."""
        if piece in self._ids:
            return [self._ids[piece]]
        ids = [self._ids.get(character, self.unknown) for character in piece]
        return [self.unknown] if {*ids} == {self.unknown} else ids


def _cut_texts(side: SentencePieceProcessor, texts: Sequence[str]) -> list[list[str]]:
    return side.encode(list(texts), out_type=str, num_threads=1)


def _spell_piece(piece: str) -> bytes:
    byte = _BYTE.fullmatch(piece)
    return bytes.fromhex(byte[1]) if byte else piece.replace("▁", " ").encode()
