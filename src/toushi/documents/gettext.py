"""PO and POT. Empty messages are filled and marked fuzzy; the others stay."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import regex

from toushi.data.readers.gettext import plural_sources, read_catalogue
from toushi.documents.base import Document, Rendering, Segment
from toushi.messages import say

_ONE_FORM = ("zh", "ja", "ko", "vi", "th", "id")
_DIRECTIVE = regex.compile(
    r"%(?:%|(?:\d+\$)?(?:\(\w+\))?[-+#0']*(?:\*(?:\d+\$)?|\d+)?(?:\.(?:\*(?:\d+\$)?|\d*))?"
    r"(?:<PRI\w+>|[hlLqjzt]*[A-Za-z]))"
)
# The letter that a menu underlines: _Open, Save &As, E&xit, but not R&D.
_ACCELERATOR = regex.compile(
    r"\A([^_&;%\n]{0,40})((?<!\w)_(?=[A-Z][a-z])|&(?=[a-z]|(?<![A-Z]&)[A-Z]))([^_&;%=\n]{1,40})\Z"
)


class Catalogue(Document):
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.catalogue = path, read_catalogue(path, encoding)
        entries = [entry for entry in self.catalogue if entry.msgid and not entry.obsolete]
        self.empty = [x for x in entries if not (x.msgstr or any(x.msgstr_plural.values()))]
        self.language = self.catalogue.metadata.get("Language", "")
        self.already_translated = len(entries) - len(self.empty)
        self.segments = [
            Segment(_ACCELERATOR.sub(r"\1\3", text), f"line {entry.linenum}")
            for entry in self.empty
            for text in filter(None, (entry.msgid, entry.msgid_plural))
        ]

    def render(self, translations: Sequence[str], language: str = "") -> Rendering:
        found = dict(zip((segment.text for segment in self.segments), translations, strict=True))
        forms = self._complete_header(language)
        refused = []
        for entry in self.empty:
            sources = plural_sources(entry, forms) if entry.msgid_plural else [entry.msgid]
            checked = [_valid(_accelerated(found, x), x, entry.flags) for x in sources]
            refused += [f"line {entry.linenum}"] if None in checked else []
            texts = [text or source for text, source in zip(checked, sources, strict=True)]
            if entry.msgid_plural:
                entry.msgstr_plural = dict(enumerate(texts))
            else:
                entry.msgstr = texts[0]
            if "fuzzy" not in entry.flags:
                entry.flags.insert(0, "fuzzy")
        return Rendering(str(self.catalogue).encode(), refused)

    def _complete_header(self, language: str) -> int:
        """A template's has blanks. Returns the number of plural forms."""
        header: dict[str, Any] = self.catalogue.metadata
        if "utf-8" not in header.get("Content-Type", "").lower():
            header["Content-Type"] = "text/plain; charset=UTF-8"
        if language and not header.get("Language"):
            base, _, region = language.partition("-")
            header["Language"] = f"{base}_{region.upper()}" if len(region) == 2 else base
        if stated := regex.search(r"nplurals\s*=\s*([1-9])\b", header.get("Plural-Forms", "")):
            return int(stated[1])
        single = regex.split("[-_]", header.get("Language", ""))[0] in _ONE_FORM
        if "Plural-Forms" in header or any(entry.msgid_plural for entry in self.empty):
            rule = "nplurals=1; plural=0;" if single else "nplurals=2; plural=(n != 1);"
            header["Plural-Forms"] = rule
            say(f"{self.path} has no Plural-Forms, so the output gets '{rule}'. Check that.")
        return 1 if single else 2


def read(path: Path, encoding: str | None = None) -> Catalogue:
    return Catalogue(path, encoding)


def _accelerated(translations: dict[str, str], source: str) -> str:
    """With the source's accelerator on the same letter, or else after the words: 打开(_O)..."""
    if not (found := _ACCELERATOR.match(source)):
        return translations[source]
    (before, mark, rest), text = found.groups(), translations[found[1] + found[3]]
    if text == before + rest:
        return source
    if letter := regex.search(rest[0], text, regex.I):
        return text[: letter.start()] + mark + text[letter.start() :]
    words = text.rstrip(" .:…：。")
    return f"{words}({mark}{rest[0].upper()}){text[len(words) :]}"


def _valid(translation: str, source: str, flags: list[str]) -> str | None:
    """None for a format string that its program would choke on."""
    if not {"c-format", "python-format"} & {*flags}:
        return translation
    if "%" not in _DIRECTIVE.sub("", source):
        translation = regex.sub(f"({_DIRECTIVE.pattern})|%", lambda x: x[1] or "%%", translation)
    here, there = (
        [x[0] for x in _DIRECTIVE.finditer(text) if x[0] != "%%"] for text in (source, translation)
    )
    if any("$" in x or "(" in x for x in here + there):
        if "python-format" in flags and any("$" in x for x in there):  # Python has no positions
            return None
        here, there = (sorted(regex.sub(r"\d+\$", "", x) for x in side) for side in (here, there))
    return translation if here == there else None
