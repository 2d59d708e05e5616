"""The work on an uploaded file. Nothing here imports torch, so a new process starts it quickly."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from toushi.data.contexts import TextInContext
from toushi.data.readers.sides import Side
from toushi.documents import open_document
from toushi.documents.accounting import Account
from toushi.documents.languages import check_language
from toushi.documents.translations import (
    Translation,
    add_contexts,
    make_fingerprint,
    render_translations,
)
from toushi.errors import InputError


class Contents(NamedTuple):
    segments: list[TextInContext]
    fingerprint: str
    already_translated: int


def read_contents(path: Path, encoding: str | None, target: Side) -> Contents:
    document = open_document(path, encoding)
    check_language(path, document.language, target)
    segments = document.segments
    return Contents(add_contexts(segments), make_fingerprint(segments), document.already_translated)


def render_file(
    path: Path,
    encoding: str | None,
    target: Side,
    fingerprint: str,
    translations: Sequence[Translation],
) -> Account:
    """`fingerprint` is that of the segments for which the translations were made."""
    document = open_document(path, encoding)
    check_language(path, document.language, target)
    segments = document.segments
    if make_fingerprint(segments) != fingerprint or len(segments) != len(translations):
        raise InputError(
            "segments-changed",
            "The translations do not fit the segments that the server now finds in {path}. "
            "Save the confirmed ones as TMX, and open the document again.",
            path=path,
        )
    return render_translations(document, translations, target.language or target.chinese)
