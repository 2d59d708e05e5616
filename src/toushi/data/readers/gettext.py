"""Open a gettext catalogue, in the encoding that its header names."""

import re
import struct
from pathlib import Path
from typing import Any

import polib

from toushi.config.encodings import is_text_encoding
from toushi.data.readers.text import read_lines, require_file
from toushi.errors import EncodingError, InputError

_UNCLOSED = re.compile(r'(?:msg\S+ +)?".*[^"\s][ \t]*')
_CHARSET = re.compile(rb"Content-Type:[^\n]{0,80}?charset=([\w:.-]+)")


def read_catalogue(path: Path, encoding: str | None = None) -> Any:
    """Parse a .po or .mo file. `encoding` is used only if its header names none."""
    require_file(path)
    declared = _declared_charset(path.read_bytes())
    chosen = declared or encoding
    try:
        if path.suffix.lower() == ".mo":
            return polib.mofile(str(path), encoding=chosen or "utf-8")
        _require_closed_quotes(path, chosen)
        return polib.pofile(str(path), encoding=chosen or "utf-8")
    except (UnicodeError, EncodingError) as error:
        place = error.place if isinstance(error, EncodingError) else str(path)
        if not declared:
            raise EncodingError(place, encoding) from None
        raise InputError(
            "catalogue-wrong-charset",
            "{place}: this is not in {charset}, as its header says. Correct the charset in its "
            "Content-Type.",
            place=place,
            charset=declared,
        ) from None
    except (OSError, ValueError, IndexError, struct.error) as error:
        raise _describe_syntax_error(path, error) from None


def _describe_syntax_error(path: Path, error: Exception) -> InputError:
    found = re.search(r"\(line (\d+)\)(.*)", str(error))
    if found:
        return InputError(
            "invalid-catalogue-line",
            "{path}, line {line}: not a valid gettext catalogue{cause}.",
            path=path,
            line=found[1],
            cause=found[2],
        )
    return InputError(
        "invalid-catalogue",
        "{path}: not a valid gettext catalogue: {cause}.",
        path=path,
        cause=error,
    )


def _declared_charset(content: bytes) -> str | None:
    """Return None for a name that is no encoding, such as a template's CHARSET."""
    found = _CHARSET.search(content)
    name = found[1].decode() if found else ""
    return name if is_text_encoding(name) else None


def _require_closed_quotes(path: Path, encoding: str | None) -> None:
    """Refuse a line with an open quote: polib would drop its last character."""
    for number, line in enumerate(read_lines(path, encoding, keep_ends=True, quiet=True), 1):
        if _UNCLOSED.fullmatch(line.rstrip("\r\n")):
            raise InputError(
                "catalogue-open-quote",
                "{path}, line {line}: not a valid gettext catalogue: a quote is open.",
                path=path,
                line=number,
            )


def plural_sources(entry: Any, forms: int) -> list[str]:
    """Return the source of each plural form. Chinese has one form, for any number."""
    return [entry.msgid if form == 0 and forms > 1 else entry.msgid_plural for form in range(forms)]
