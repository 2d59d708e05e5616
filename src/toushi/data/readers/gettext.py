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
    """`encoding` holds only if the header names none, as in a template."""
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
            f"{place}: this is not in {declared}, as its header says. Correct the charset in its "
            "Content-Type."
        ) from None
    except (OSError, ValueError, IndexError, struct.error) as error:
        line = re.search(r"\(line (\d+)\)(.*)", str(error))
        place, cause = (f", line {line[1]}", line[2]) if line else ("", f": {error}")
        raise InputError(f"{path}{place}: not a valid gettext catalogue{cause}.") from None


def _declared_charset(content: bytes) -> str | None:
    """Return None for a name that is no encoding, such as a template's CHARSET."""
    found = _CHARSET.search(content)
    name = found[1].decode() if found else ""
    return name if is_text_encoding(name) else None


def _require_closed_quotes(path: Path, encoding: str | None) -> None:
    """The library would drop the last character of such a line."""
    for number, line in enumerate(read_lines(path, encoding, keep_ends=True, quiet=True), 1):
        if _UNCLOSED.fullmatch(line.rstrip("\r\n")):
            raise InputError(
                f"{path}, line {number}: not a valid gettext catalogue: a quote is open."
            )


def plural_sources(entry: Any, forms: int) -> list[str]:
    """What each of a language's forms translates. Chinese has one, for any number."""
    return [entry.msgid if form == 0 and forms > 1 else entry.msgid_plural for form in range(forms)]
