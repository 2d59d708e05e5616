"""Read a pretrained model's tokenizer as a sentencepiece model, from whichever file it has."""

from dataclasses import dataclass, field
from typing import Any, Literal

from toushi.data.tokenizers.bpe import load_processor
from toushi.data.tokenizers.pretrained import TOKENIZER_FILE
from toushi.errors import needing_extra
from toushi.pretrained.hub import ModelFiles
from toushi.validation import Count, convert


@dataclass
class _Unigram:
    type: Literal["Unigram"]
    vocab: list[tuple[str, float]]
    unk_id: Count


@dataclass
class AddedToken:
    id: Count
    content: str
    special: bool = False


@dataclass
class _Normalizer:
    precompiled_charsmap: bytes | None = None  # sentencepiece's own table
    normalizers: "list[_Normalizer]" = field(default_factory=list)


def read_sentencepiece_model(files: ModelFiles, name: str) -> bytes:
    """transformers 5 saves only tokenizer.json, and only that has the pieces that a user added."""
    with needing_extra("import"):
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

    described = files.read_json(TOKENIZER_FILE)
    added = convert(described.get("added_tokens", []), list[AddedToken])
    model = ModelProto()
    if files.find(name) or not described:
        content = files.require(name).read_bytes()
        load_processor(content)  # it names a damaged file as such
        model.ParseFromString(content)
    else:
        _fill_model(model, described, {token.id for token in added if token.special})

    kinds = ModelProto.SentencePiece
    for token in sorted(added, key=lambda token: token.id):
        if token.id == len(model.pieces):
            kind = kinds.CONTROL if token.special else kinds.USER_DEFINED
            model.pieces.add(piece=token.content, type=kind)
    return model.SerializeToString()


def _fill_model(model: Any, described: dict[str, Any], special: set[int]) -> None:
    unigram = convert(described.get("model"), _Unigram)
    for piece, score in unigram.vocab:
        model.pieces.add(piece=piece, score=score)
    for number, piece in enumerate(model.pieces):
        if number == unigram.unk_id:
            piece.type = piece.UNKNOWN
        elif number in special:
            piece.type = piece.CONTROL
    copy_normalizer(described, model)


def copy_normalizer(described: dict[str, Any], model: Any) -> None:
    """Give a sentencepiece model the table that a tokenizer.json has."""
    normalizer = convert(described.get("normalizer") or {}, _Normalizer)
    for part in [normalizer, *normalizer.normalizers]:
        if part.precompiled_charsmap:
            model.normalizer_spec.precompiled_charsmap = part.precompiled_charsmap
