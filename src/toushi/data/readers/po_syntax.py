"""The syntax of a PO file, as msgfmt reads it.

polib and Babel know only some of C's escapes, and write every entry anew. This parser tells where
each part stands, so that the others can keep their bytes.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from toushi.errors import InputError

_STRING = r'"(?:[^"\\\r\n]|\\\r\n|\\[\s\S])*+"'
_STRINGS = re.compile(_STRING)
_TOKEN = re.compile(
    r"\s*+(?P<token>(?P<comment>#[^\r\n]*|domain[ \t][^\r\n]*)"
    r"|(?P<keyword>msgctxt|msgid_plural|msgid|msgstr)(?P<form>\s*\[\s*\d+\s*\])?"
    rf"(?P<strings>(?:\s*{_STRING})++)|\S[^\r\n]*)"
)
_OPEN_QUOTE = re.compile(r'(?:msg\S+\s*)?"')
_MAY_FOLLOW = {
    "msgctxt": ("msgid",),
    "msgid": ("msgid_plural", "msgstr"),
    "msgid_plural": ("msgstr",),
    "msgstr": ("msgctxt", "msgid"),
}
_BYTES = r"(?:\\[0-3]?[0-7]{1,2}|\\x[0-9a-fA-F]{1,2})++"
_ESCAPE = re.compile(rf"({_BYTES})|\\(\r\n|[\s\S])")
_LETTERS = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))
_MEANINGS = _LETTERS | {"\n": "", "\r\n": ""}
_SPELLINGS = {code: f"\\{code:03o}" for code in range(32)}
_SPELLINGS |= {ord(meaning): f"\\{letter}" for letter, meaning in _LETTERS.items()}


class Entry(NamedTuple):
    line: int  # of its msgid
    context: str
    source: str
    plural: str | None
    targets: tuple[str, ...]  # one, or one for each plural form
    flags: tuple[str, ...] = ()
    # Places in the file's text:
    flags_start: int = 0  # of its last line of flags, or where such a line belongs
    targets_start: int = 0
    end: int = 0


def parse_entries(text: str, path: Path) -> Iterator[Entry]:
    """Yield the header and the messages. Obsolete entries count as comments."""
    newline = "\n" if "\n" in text else "\r"
    line, counted = 1, 0
    comments: list[re.Match[str]] = []
    fields: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text.rstrip()):
        last = fields[-1]["keyword"] if fields else "msgstr"
        if fields and last == "msgstr" and not token["form"]:
            if not (token["comment"] or token["keyword"]):
                raise _describe_fault(token, path, newline)
            yield _make_entry(line, comments, fields)
            comments, fields = [], []
        if token["comment"]:  # those before an obsolete entry are its own
            comments.append(token)
            comments = [] if token["comment"].startswith("#~") else comments
            continue
        is_next_form = token["form"] and fields and fields[-1]["form"]
        if token["keyword"] not in (("msgstr",) if is_next_form else _MAY_FOLLOW[last]):
            raise _describe_fault(token, path, newline)
        if token["keyword"] == "msgid":
            line += text.count(newline, counted, token.start("token"))
            counted = token.start("token")
        fields.append(token)
    if fields and fields[-1]["keyword"] != "msgstr":
        raise _describe_fault(fields[-1], path, newline)
    if fields:
        yield _make_entry(line, comments, fields)


def format_field(keyword: str, value: str, newline: str) -> str:
    """Write a keyword and its text, with each line of the text on a line of its own."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", value)
    lines = lines if len(lines) == 1 else ["", *lines]
    return f"{keyword} " + newline.join(f'"{line.translate(_SPELLINGS)}"' for line in lines)


def spell_out_bytes(text: str, encoding: str) -> str:
    """Replace escapes such as \\351 by their characters, since they mean others in UTF-8."""

    def replace(found: re.Match[str]) -> str:
        decoded = _decode_bytes(found[1], encoding) if found[1] else ""
        return found[0] if decoded.isascii() else decoded.translate(_SPELLINGS)

    return _ESCAPE.sub(replace, text)


def _make_entry(line: int, comments: list[re.Match[str]], fields: list[re.Match[str]]) -> Entry:
    values = {x["keyword"]: _read_value(x) for x in fields if x["keyword"] != "msgstr"}
    targets = [field for field in fields if field["keyword"] == "msgstr"]
    flag_lines = [x for x in comments if x["comment"].startswith("#,")]
    flags = (flag for x in flag_lines for flag in re.findall(r"[^\s,]+", x["comment"][2:]))
    previous = [x for x in comments if x["comment"].startswith("#|")]  # these must come last
    return Entry(
        line,
        values.get("msgctxt", ""),
        values["msgid"],
        values.get("msgid_plural"),
        tuple(map(_read_value, targets)),
        tuple(flags),
        (flag_lines[-1:] + previous + fields)[0].start("token"),
        targets[0].start("token"),
        targets[-1].end(),
    )


def _read_value(field: re.Match[str]) -> str:
    strings = _STRINGS.findall(field["strings"])
    return "".join(_ESCAPE.sub(_unescape, string[1:-1]) for string in strings)


def _unescape(found: re.Match[str]) -> str:
    return _decode_bytes(found[1], "utf-8") if found[1] else _MEANINGS.get(found[2], found[0])


def _decode_bytes(escapes: str, encoding: str) -> str:
    codes = escapes.split("\\")[1:]
    content = bytes(int(code[1:], 16) if code[0] == "x" else int(code, 8) for code in codes)
    return content.decode(encoding, "replace")


def _describe_fault(token: re.Match[str], path: Path, newline: str) -> InputError:
    line = token.string.count(newline, 0, token.start("token")) + 1
    if not token["keyword"] and _OPEN_QUOTE.match(token["token"]):
        return InputError(
            "catalogue-open-quote",
            "{path}, line {line}: not a valid gettext catalogue: a quote is open.",
            path=path,
            line=line,
        )
    return InputError(
        "invalid-catalogue-line",
        "{path}, line {line}: not a valid gettext catalogue. An entry is a msgid and a msgstr, "
        "each with its text in quotes.",
        path=path,
        line=line,
    )
