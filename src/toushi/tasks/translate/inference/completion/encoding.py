"""Turn the typed start of a segment's translation into the prefix of its search."""

from collections.abc import Sequence
from functools import lru_cache

import regex
import torch

from toushi.data.tokenizers.bpe import Tokenizer
from toushi.decoding.prefix import Piece, Prefix, Spellings, build_prefix
from toushi.models.text_writer import TargetVocabulary
from toushi.tasks.translate.fitting.copies import find_places
from toushi.tasks.translate.pipeline.normalise import unwrap
from toushi.tasks.translate.pipeline.slots import SLOTS, SYMBOLS, replace_places
from toushi.tasks.translate.pipeline.spans import Span
from toushi.tasks.translate.preprocessor import Preprocessor

_SPACES = regex.compile(r"[ \t]+")
# A typed one would be taken for a slot.
_WITHOUT_SYMBOLS = dict.fromkeys(map(ord, SYMBOLS), "\ufffd")


def encode_prefix(
    typed: str, source: str, spans: Sequence[Span], preprocessor: Preprocessor
) -> Prefix:
    """A span that has been typed becomes its slot, so the model does not write it again."""
    if preprocessor.conventions.has_slots:
        places = zip(find_places(spans, typed), SLOTS, strict=False)
        slots = [(*place, slot) for place, slot in places if place]
        typed = replace_places(typed.translate(_WITHOUT_SYMBOLS), slots)
        typed = preprocessor.choose_stand_ins(source).insert(typed)
    text = _SPACES.sub(" ", unwrap(typed)).lstrip()
    spellings = _list_spellings(preprocessor.vocabulary)
    pieces = _cut_text(text.rstrip(" "), preprocessor.vocabulary, spellings)
    if text.endswith(" "):  # an imported tokenizer would drop it
        pieces.append(Piece(b" ", []))
    return build_prefix(pieces, spellings)


def _cut_text(text: str, vocabulary: TargetVocabulary, spellings: Spellings) -> list[Piece]:
    """A piece that no training target had is spelt with others, if the decoder can write those."""
    tokenizer = vocabulary.tokenizer
    (ids,) = tokenizer.encode_targets([text])
    tokens = vocabulary.from_pieces(torch.tensor(ids, dtype=torch.long)).tolist()
    pieces = []
    for spelling, token in zip(_spell_pieces(ids, tokenizer), tokens, strict=True):
        others = spellings.spell_text(spelling) if token == tokenizer.unknown else []
        pieces.append(Piece(spelling, others or [token]))
    return pieces


@lru_cache(maxsize=1)
def _list_spellings(vocabulary: TargetVocabulary) -> Spellings:
    return Spellings(_spell_pieces(vocabulary.pieces, vocabulary.tokenizer))


def _spell_pieces(ids: Sequence[int], tokenizer: Tokenizer) -> list[bytes]:
    unspelt = {tokenizer.unknown, *tokenizer.ids_of(SYMBOLS)}
    return [b"" if piece in unspelt else tokenizer.piece_bytes[piece] for piece in ids]
