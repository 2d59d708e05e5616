"""Marian's tokenizer: a sentencepiece model for each language, and one list of pieces for both."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from sentencepiece import SentencePieceProcessor

from toushi.data.tokenizers.bpe import MODEL_FILE, Tokenizer, load_processor
from toushi.validation import parse, require

TARGET_FILE = "tokenizer.target.model"
PIECES_FILE = "tokenizer.pieces.json"
LANGUAGE_CODE = re.compile(r">>\w+<<")  # opens a source, if the model writes several languages


class MarianPieces(Tokenizer):
    """This tokenizer has no pieces for bytes, so a character that it lacks is unknown."""

    def __init__(self, source: bytes, target: bytes, pieces: list[str]) -> None:
        self.model = source
        self.target_model = target
        self.pieces = pieces
        self._source = load_processor(source)
        self._target = load_processor(target)
        self._ids = {piece: index for index, piece in enumerate(pieces)}
        require({"<pad>", "<unk>", "</s>"} <= self._ids.keys(), "a special piece is missing")
        self.pad, self.unknown, self.end = self.ids_of(["<pad>", "<unk>", "</s>"])
        self.start = self.pad
        self._adds_space = True
        self.piece_bytes = [piece.replace("▁", " ").encode() for piece in pieces]
        for special in (self.pad, self.unknown, self.end):
            self.piece_bytes[special] = b""

    @classmethod
    def restore(cls, read: Callable[[str], bytes]) -> Self:
        return cls(read(MODEL_FILE), read(TARGET_FILE), parse(read(PIECES_FILE), list[str]))

    def files(self) -> dict[str, bytes]:
        pieces = json.dumps(self.pieces, ensure_ascii=False).encode()
        return {MODEL_FILE: self.model, TARGET_FILE: self.target_model, PIECES_FILE: pieces}

    def with_symbols(self, symbols: str) -> Self:
        """Add no slots: a few thousand pairs could spoil the copying that the model has learned."""
        return self

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        codes = [found[0] if found else "" for found in map(LANGUAGE_CODE.match, texts)]
        rest = self._encode_with(self._source, [*map(str.removeprefix, texts, codes)])
        return [self.ids_of([code]) + ids for code, ids in zip(codes, rest, strict=True)]

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return self._encode_with(self._target, texts)

    def ids_of(self, pieces: Iterable[str]) -> list[int]:
        return [self._ids[piece] for piece in pieces if piece in self._ids]

    def target_ids(self) -> list[int]:
        return self.ids_of(self._target.id_to_piece([*range(len(self._target))]))

    def _encode_with(self, side: SentencePieceProcessor, texts: Sequence[str]) -> list[list[int]]:
        cut = side.encode(list(texts), out_type=str, num_threads=1)
        return [[self._ids.get(piece, self.unknown) for piece in pieces] for pieces in cut]
