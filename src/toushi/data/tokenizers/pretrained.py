"""The tokenizers that come with pretrained models, read from their tokenizer.json."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from toushi.data.tokenizers.bpe import label_pieces
from toushi.errors import needing_extra
from toushi.messages import Message
from toushi.validation import DamagedFile, require

TOKENIZER_FILE = "tokenizer.json"

# GPT-2 writes each byte as a visible character: itself if it is one, or else one from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + n): byte for n, byte in enumerate(sorted(set(range(256)) - set(_VISIBLE)))
}


class _Pretrained:
    def __init__(self, content: bytes, size: int) -> None:
        """`size` is the number of the model's embeddings, which may exceed that of the pieces."""
        with needing_extra("import"):
            import tokenizers
        try:
            self._tokenizer = tokenizers.Tokenizer.from_buffer(content)
        except Exception as error:  # the library has no narrower class
            raise DamagedFile(error) from None
        if self._tokenizer.get_vocab_size() > size:
            cause = Message(
                "damage-tokenizer-over-size",
                "the tokenizer has more pieces than the model's {size:,}",
                size=size,
            )
            raise DamagedFile(cause)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self.content = content
        self.pieces = [self._tokenizer.id_to_token(n) or f"<unused {n}>" for n in range(size)]

    def __len__(self) -> int:
        return len(self.pieces)

    def files(self) -> dict[str, bytes]:
        return {TOKENIZER_FILE: self.content}

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._tokenizer.encode(text, add_special_tokens=False).ids for text in texts]


class BytePieces(_Pretrained):
    """The byte-pair encoding of GPT-2 or Llama, with the interface of our own `Tokenizer`."""

    first_writable = 0

    def __init__(self, content: bytes, size: int, end_of_text: int | None) -> None:
        super().__init__(content, size)
        cause = Message("damage-end-token", "an end token is not among the pieces")
        require((end_of_text or 0) < size, cause)
        self.end_of_text = end_of_text
        self.is_byte_level = type(self._tokenizer.decoder).__name__ == "ByteLevel"
        decode_piece = _decode_byte_level if self.is_byte_level else _decode_sentencepiece
        self.piece_bytes = [decode_piece(piece) for piece in self.pieces]
        framed = self._tokenizer.encode("a").ids
        bare = self.encode(["a"])[0]
        self.start = framed[: framed.index(bare[0])] if bare else []  # goes before every text

    def decode(self, ids: Iterable[int]) -> str:
        return b"".join(self.piece_bytes[index] for index in ids).decode(errors="replace")

    def labels(self, ids: Iterable[int]) -> list[str]:
        return label_pieces([self.piece_bytes[index] for index in ids])


class WordPieces(_Pretrained):
    """BERT's tokenizer. A word is one or more pieces, and [CLS] and [SEP] surround the text."""

    def __init__(self, content: bytes, size: int, positions: int) -> None:
        super().__init__(content, size)
        self.positions = positions
        special = ("[CLS]", "[SEP]", "[UNK]")
        cause = Message(
            "damage-special-pieces", "the tokenizer lacks one of {pieces}", pieces=" ".join(special)
        )
        require(set(special) <= set(self.pieces), cause)
        self._start, self._end, self._unknown = map(self.pieces.index, special)

    def encode_words(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids, and where each word's first piece is. Long words are cut to fit."""
        spelt = [ids or [self._unknown] for ids in self.encode(words)]
        lengths = np.array([len(ids) for ids in spelt]).clip(max=self.positions)
        while lengths.sum() > self.positions - 2:
            lengths = lengths.clip(max=lengths.max() - 1)
        kept = (piece for ids, n in zip(spelt, lengths, strict=True) for piece in ids[:n])
        return np.array(self.add_start_and_end(kept), np.int32), 1 + lengths.cumsum() - lengths

    def add_start_and_end(self, ids: Iterable[int]) -> list[int]:
        return [self._start, *ids, self._end]

    def labels(self, words: Sequence[str]) -> list[str]:
        return [self.pieces[index] for index in self.encode_words(words)[0]]


def _decode_byte_level(piece: str) -> bytes:
    return bytes(map(_BYTES.__getitem__, piece)) if _BYTES.keys() >= set(piece) else piece.encode()


def _decode_sentencepiece(piece: str) -> bytes:
    """Return the bytes of a piece in which ▁ is a space, and <0xE4> is a byte."""
    is_byte = re.fullmatch("<0x[0-9A-F]{2}>", piece)
    return bytes.fromhex(piece[3:5]) if is_byte else piece.replace("▁", " ").encode()
