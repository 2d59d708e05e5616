"""The tokenizers of M2M100 and NLLB, and the part of one that two languages need."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import regex

from toushi.data.tokenizers.bpe import load_processor
from toushi.data.tokenizers.pretrained import TOKENIZER_FILE
from toushi.errors import needing_extra
from toushi.messages import Message
from toushi.pretrained.hub import TOKENIZER_OPTIONS, ModelFiles
from toushi.pretrained.unigram import AddedToken, copy_normalizer
from toushi.validation import Count, convert, require

_SENTENCEPIECE = "sentencepiece.bpe.model"
_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
_NO_TEXT = re.compile(r"<s>|<mask>|madeupword\d+")
_NLLB_CODE = re.compile("[a-z]{3}_[A-Z][a-z]{3}")
# No file has the ids of these. They follow the pieces of vocab.json, in this order.
_M2M100_LANGUAGES = """
af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi
hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns
oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh
zu
"""


@dataclass
class _Bpe:
    type: Literal["BPE"]
    vocab: dict[str, Count]


class Pieces(NamedTuple):
    model: bytes  # sentencepiece's, which cuts a text but numbers its pieces differently
    ids: dict[str, int]  # each piece's row in the embeddings
    codes: list[str]  # the pieces that name a language

    def keep_scripts(self, scripts: Collection[str], also: Collection[str]) -> "Pieces":
        """Keep the pieces of these scripts, digits and marks, and each single letter of any other.

        BPE joins neighbours, so a text in these scripts never passes through a piece of another,
        and is cut as before. A foreign word in it is spelt letter by letter.
        """
        classes = "".join(map(_write_class, [*scripts, "Common", "Inherited"]))
        is_needed = regex.compile(f"▁?.|[{classes}]+", regex.DOTALL).fullmatch
        model = _new_model()
        model.ParseFromString(self.model)
        pieces = [x for x in model.pieces if x.type != x.NORMAL or is_needed(x.piece)]
        smaller = _new_model()
        smaller.CopyFrom(model)
        del smaller.pieces[:]
        smaller.pieces.extend(pieces)
        codes = {*self.codes}
        ids = {
            piece: number
            for piece, number in sorted(self.ids.items(), key=lambda item: item[1])
            if piece in also
            or (is_needed(piece) and not (piece in codes or _NO_TEXT.fullmatch(piece)))
        }
        return Pieces(smaller.SerializeToString(), ids, [x for x in self.codes if x in ids])


def read_pieces(files: ModelFiles) -> Pieces:
    files.require_options(
        TOKENIZER_OPTIONS, {"language_codes": "m2m100", "legacy_behaviour": False}
    )
    return _read_m2m100(files) if files.find("vocab.json") else _read_nllb(files)


def _read_m2m100(files: ModelFiles) -> Pieces:
    ids = convert(files.read_json("vocab.json"), dict[str, Count])
    codes = [f"__{language}__" for language in _M2M100_LANGUAGES.split()]
    model = files.require(_SENTENCEPIECE).read_bytes()
    load_processor(model)  # it names a damaged file as such
    return Pieces(model, ids | _number(codes, start=len(ids)), codes)


def _read_nllb(files: ModelFiles) -> Pieces:
    """transformers 5 saves only tokenizer.json, and the older slow tokenizer saves the rest."""
    described = files.read_json(TOKENIZER_FILE)
    if described:
        ids = convert(described.get("model"), _Bpe).vocab
        tokens = convert(described.get("added_tokens", []), list[AddedToken])
        added = {token.content: token.id for token in tokens}
    else:
        added = convert(files.read_json("added_tokens.json"), dict[str, Count])
    if described and not files.find(_SENTENCEPIECE):
        model = _build_model(
            [x for x in sorted(ids, key=ids.__getitem__) if x not in added], described
        )
    else:
        model = files.require(_SENTENCEPIECE).read_bytes()
    processor = load_processor(model)
    if not described:  # fairseq has four special pieces where sentencepiece has three
        ids = _number([*_SPECIAL, *processor.id_to_piece([*range(3, len(processor))])])
    ids |= added
    codes = [*filter(_NLLB_CODE.fullmatch, ids)]
    require(codes, Message("damage-no-language-codes", "its tokenizer has no language codes"))
    return Pieces(model, ids, codes)


def _build_model(pieces: Iterable[str], described: dict[str, Any]) -> bytes:
    """BPE first joins the neighbours whose piece has the lowest id, which is the highest score."""
    model = _new_model()
    model.trainer_spec.model_type = model.trainer_spec.BPE
    model.pieces.add(piece="<unk>", type=model.SentencePiece.UNKNOWN)
    for rank, piece in enumerate(pieces):
        if piece not in _SPECIAL:
            model.pieces.add(piece=piece, score=-rank)
    copy_normalizer(described, model)
    return model.SerializeToString()


def _new_model() -> Any:
    with needing_extra("import"):
        from sentencepiece.sentencepiece_model_pb2 import ModelProto
    return ModelProto()


def _write_class(script: str) -> str:
    """Return a script as a regular expression has it, or nothing if Unicode has no such script."""
    written = rf"\p{{Script={script}}}"
    try:
        regex.compile(written)
    except regex.error:
        return ""
    return written


def _number(pieces: Iterable[str], start: int = 0) -> dict[str, int]:
    return {piece: number for number, piece in enumerate(pieces, start)}
