"""Open a gettext catalogue, in the encoding that its header names."""

import codecs
import re
import struct
from collections import Counter
from gettext import c2py
from pathlib import Path
from typing import NamedTuple

import polib

from toushi.config.encodings import is_text_encoding
from toushi.data.readers.po_syntax import Entry, parse_entries, spell_out_bytes
from toushi.data.readers.text import read_lines, require_file
from toushi.errors import EncodingError, InputError

_CHARSET = re.compile(rb"Content-Type:[^\n]{0,80}?charset=([\w:.-]+)")
_PLURAL_RULE = re.compile(r"nplurals\s*=\s*([1-9])\b(?:\s*;\s*plural\s*=([^;]*))?")


class Catalogue(NamedTuple):
    header: dict[str, str]
    messages: list[Entry]


class PluralForms(NamedTuple):
    total: int
    singular: int | None  # the form for 1, unless it also serves 21, as in Russian, or any number
    plural: int  # the form for most numbers


ENGLISH = PluralForms(2, 0, 1)  # gettext assumes these where a catalogue states none


def read_catalogue(path: Path, encoding: str | None = None) -> Catalogue:
    """Parse a .po or .mo file. `encoding` is used only if its header names none."""
    if path.suffix.lower() == ".mo":
        return _read_compiled(path, encoding)
    entries = [*parse_entries(read_po_text(path, encoding), path)]
    header = find_header(entries)
    fields = parse_header(header.targets[0]) if header else {}
    return Catalogue(fields, [entry for entry in entries if entry.source])


def read_po_text(path: Path, encoding: str | None) -> str:
    declared = _read_declared_charset(path)
    chosen = declared or encoding or "utf-8"
    try:
        text = "".join(read_lines(path, declared or encoding, keep_ends=True, quiet=True))
    except EncodingError as error:
        raise _describe_encoding_error(error.place, declared, encoding) from None
    return text if codecs.lookup(chosen).name.startswith("utf") else spell_out_bytes(text, chosen)


def find_header(entries: list[Entry]) -> Entry | None:
    return next((entry for entry in entries if not (entry.source or entry.context)), None)


def parse_header(text: str) -> dict[str, str]:
    fields = (line.partition(":") for line in text.split("\n"))
    return {name.strip(): value.strip() for name, colon, value in fields if colon}


def parse_plural_forms(rule: str) -> PluralForms | None:
    """Read a header's Plural-Forms. A template's states no number of forms, and gives None."""
    found = _PLURAL_RULE.search(rule)
    if not found:
        return None
    total = int(found[1])
    try:
        one, *others = map(c2py((found[2] or "").strip()), range(1, 200))
    except (ValueError, ZeroDivisionError):
        one, others = 0, [1]  # as gettext does
    plural = min(max(Counter(others).most_common(1)[0][0], 0), total - 1)
    is_alone = one not in (plural, *others) and 0 <= one < total
    return PluralForms(total, one if is_alone else None, plural)


def _read_compiled(path: Path, encoding: str | None) -> Catalogue:
    """An MO file has no lines, so its entries are counted in their place."""
    declared = _read_declared_charset(path)
    try:
        compiled = polib.mofile(str(path), encoding=declared or encoding or "utf-8")
    except UnicodeError:
        raise _describe_encoding_error(str(path), declared, encoding) from None
    except (OSError, ValueError, IndexError, struct.error) as error:
        raise InputError(
            "invalid-catalogue",
            "{path}: not a valid gettext catalogue: {cause}.",
            path=path,
            cause=error,
        ) from None
    messages = []
    for number, one in enumerate(compiled, 1):
        targets = tuple(one.msgstr_plural.values()) or (one.msgstr,)
        messages.append(
            Entry(number, one.msgctxt or "", one.msgid, one.msgid_plural or None, targets)
        )
    return Catalogue(compiled.metadata, messages)


def _read_declared_charset(path: Path) -> str | None:
    """Return None for a name that is no encoding, such as a template's CHARSET."""
    require_file(path)
    found = _CHARSET.search(path.read_bytes())
    name = found[1].decode() if found else ""
    return name if is_text_encoding(name) else None


def _describe_encoding_error(place: str, declared: str | None, encoding: str | None) -> InputError:
    if not declared:
        return EncodingError(place, encoding)
    return InputError(
        "catalogue-wrong-charset",
        "{place}: this is not in {charset}, as its header says. Correct the charset in its "
        "Content-Type.",
        place=place,
        charset=declared,
    )
