"""Cut text into pieces with sentencepiece's byte-pair encoding, and put it back unchanged."""

import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Self

import sentencepiece

from toushi.console import printable
from toushi.messages import Message, warn
from toushi.unicode_scripts import COMMON_HAN
from toushi.validation import DamagedFile, require

MODEL_FILE = "tokenizer.model"
PAD, UNKNOWN, START, END = 0, 1, 2, 3
SPECIAL_COUNT = 4
SMALLEST_WITH_BYTES = 300  # the special pieces, 256 bytes, and a few characters
MAX_PIECE_LENGTH = 16  # characters; sentencepiece's own limit
_SPACE_MARK = "▁"  # how sentencepiece writes a space
_SPACES = str.maketrans(" \n\t", "·↵⇥")
_LONGEST_LEARNED_LINE = 1000
_HAN = re.compile(f"[{COMMON_HAN}]")


def choose_vocab_size(texts: Sequence[str], share: float = 1.0, richness: float = 3) -> int:
    """Return a vocabulary size for data of which `texts` are this share.

    Each piece needs examples to be learned from, so the number of merges grows with the data.
    """
    text = "".join(texts)
    merges = richness * math.sqrt(len(_HAN.sub("", text)) / share)
    return min(SMALLEST_WITH_BYTES + len(set(text)) * 5 // 4 + round(merges), 32_000)


def label_pieces(pieces: Sequence[bytes]) -> list[str]:
    """Name consecutive pieces for a page. A character spelt in bytes gives 鱻…, …鱻… and …鱻."""
    text = b"".join(pieces).decode(errors="surrogateescape")
    owners = [n for n, c in enumerate(text) for _ in c.encode(errors="surrogateescape")]
    owners.append(-1)  # before the first byte, and after the last
    labels = []
    for start, end in pairwise(accumulate(map(len, pieces), initial=0)):
        first = owners[start]
        last = owners[end - 1]
        whole = text[first : last + 1].encode(errors="surrogateescape")
        shown = printable(whole.decode(errors="backslashreplace").translate(_SPACES))
        shown = f"…{shown}" if owners[start - 1] == first else shown
        labels.append(f"{shown}…" if owners[end] == last else shown)
    return labels


def load_processor(model: bytes) -> sentencepiece.SentencePieceProcessor:
    require(model, Message("damage-empty", "it is empty"))
    try:
        return sentencepiece.SentencePieceProcessor(model_proto=model)
    except RuntimeError:
        cause = Message("damage-not-sentencepiece", "it is not a sentencepiece model")
        raise DamagedFile(cause) from None


class Tokenizer:
    """A character that has no piece is spelt with its UTF-8 bytes, so no text is unknown."""

    pad = PAD
    unknown = UNKNOWN
    start = START
    end = END
    first_writable = SPECIAL_COUNT
    end_of_text: int | None = None  # running text has no end
    prefix_ids: Sequence[int] = ()  # `encode` puts them before every text
    lead_ids: Sequence[int] = ()  # a decoder reads them before `start`
    reserved: Sequence[int] = ()  # these stand for no text, so nothing may write them

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = load_processor(model)
        self.pieces: list[str] = self._processor.id_to_piece(list(range(len(self._processor))))
        self.piece_bytes = [self._bytes_of(index) for index in range(len(self.pieces))]
        self._adds_space = self.piece_bytes[self._processor.encode("\0")[0]] == b" "

    @classmethod
    def learn(
        cls, texts: Sequence[str], vocab_size: int, *, sentences: bool = True, symbols: str = ""
    ) -> Self:
        """Learn up to `vocab_size` pieces, among them one for each of `symbols`.

        For `sentences`, each text gets a space in front, so its first word is cut like any other.
        """
        with_bytes = vocab_size >= SMALLEST_WITH_BYTES
        room = vocab_size - SPECIAL_COUNT - 2 - len(symbols) - (256 if with_bytes else 0)
        characters = Counter("".join(texts))
        for mark in (" ", _SPACE_MARK, *symbols):
            del characters[mark]
        # Where characters alone would fill the vocabulary, the rarest are left to the bytes.
        affordable = room * 4 // 5 if with_bytes else room
        rare = [character for character, _ in characters.most_common()[affordable:]]
        # A Chinese character means something alone. With no spaces to stop them, merges would
        # swallow whole phrases, and each would have to be learned anew.
        never_merged = sorted(filter(_HAN.match, characters.keys() - set(rare)))
        never_merged += [*symbols] if sentences else [*symbols, "\n"]
        if rare and not with_bytes:
            warn(
                "vocabulary-loses-characters",
                "--vocab-size {size} leaves {count:,} characters unknown. "
                "From {enough} up, every character is kept.",
                size=vocab_size,
                count=len(rare),
                enough=SMALLEST_WITH_BYTES,
            )
        breaks = re.compile(f"[{re.escape(''.join(rare))}{_SPACE_MARK}\0\r\n]")
        lines = [
            part[start : start + _LONGEST_LEARNED_LINE]
            for text in texts
            for part in breaks.split(text)
            for start in range(0, len(part), _LONGEST_LEARNED_LINE)
        ]
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*lines, " "]),
            model_writer=model,
            model_type="bpe",
            vocab_size=vocab_size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            user_defined_symbols=never_merged,
            byte_fallback=with_bytes,
            normalization_rule_name="identity",  # the default folds "，" into ","
            remove_extra_whitespaces=False,
            allow_whitespace_only_pieces=True,
            add_dummy_prefix=sentences,
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=START,
            eos_id=END,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def with_symbols(self, symbols: str) -> Self:
        """Return a copy that has a piece for each of these characters too, after the others."""
        # The model is a protocol buffer, so a list in it grows by appending. Its field 1 is a
        # piece, in which field 1 is the text, and field 3 the type: 4, "user defined".
        texts = (symbol.encode() for symbol in symbols if symbol not in self.pieces)
        pieces = (bytes([0x0A, len(text), *text, 0x18, 4]) for text in texts)
        return type(self)(self.model + b"".join(bytes([0x0A, len(x), *x]) for x in pieces))

    def with_pieces_for(self, sources: Sequence[str], targets: Sequence[str]) -> Self:
        """Return a copy that has a piece for each new character of these texts, or else itself."""
        characters = {*"".join(sources), *"".join(targets)}
        # A symbol stays without one, so that a translator still copies it.
        written = (x for x in characters if unicodedata.category(x)[0] in "LMP")
        new = "".join(sorted(x for x in written if not self.ids_of(x)))
        return self.with_symbols(new) if new else self

    def __len__(self) -> int:
        return len(self.pieces)

    def files(self) -> dict[str, bytes]:
        """Return what a run folder must keep of the tokenizer, by file name."""
        return {MODEL_FILE: self.model}

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the ids of each text, with no start or end token."""
        if sum(map(len, texts)) > 100_000:
            encoded = self._processor.encode(list(texts), num_threads=-1)  # one for each core
        else:  # for a list it would start a thread, which takes longer than a sentence does
            encoded = [self._processor.encode(text) for text in texts]
        for index, text in enumerate(texts):
            if _SPACE_MARK in text:
                encoded[index] = self._encode_with_marks(text)
        return encoded

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        """Encode the target side. A pretrained translator cuts its two languages differently."""
        return self.encode(texts)

    def decode(self, ids: Iterable[int]) -> str:
        """Return the text that the ids spell."""
        text = b"".join(self.piece_bytes[index] for index in ids).decode(errors="replace")
        return text.removeprefix(" ") if self._adds_space else text

    def ids_of(self, pieces: Iterable[str]) -> list[int]:
        """Return the ids of those pieces that the vocabulary has."""
        return [index for index in map(self._processor.piece_to_id, pieces) if index != UNKNOWN]

    def labels(self, ids: Iterable[int]) -> list[str]:
        """Return a readable name for each id, for showing it on a page."""
        return label_pieces([self.piece_bytes[i] or self.pieces[i].encode() for i in ids])

    def _encode_with_marks(self, text: str) -> list[int]:
        """Spell a literal ▁ in bytes, since sentencepiece would read it as a space."""
        mark = [self._processor.piece_to_id(f"<0x{byte:02X}>") for byte in _SPACE_MARK.encode()]
        first, *others = text.split(_SPACE_MARK)
        # An empty text has no ids, so a NUL stands in for it to bring the added space.
        ids = self._processor.encode(first) if first else self._processor.encode("\0")[:-1]
        prefix_length = 2 if self._adds_space else 1
        for part in others:  # NUL merges with nothing, and keeps the added space away from `part`
            ids += mark + self._processor.encode("\0" + part)[prefix_length:]
        return ids

    def _bytes_of(self, index: int) -> bytes:
        if index < SPECIAL_COUNT:
            return "\ufffd".encode() if index == UNKNOWN else b""
        if self._processor.is_byte(index):
            return bytes.fromhex(self.pieces[index][3:5])  # <0xE4>
        return self.pieces[index].replace(_SPACE_MARK, " ").encode()
