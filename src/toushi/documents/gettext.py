"""PO and POT. Empty messages are filled and marked fuzzy; the others stay."""

import copy
from collections.abc import Container, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import regex

from toushi.data.readers.gettext import plural_sources, read_catalogue
from toushi.documents.base import Document, Rendering, Segment, number_repeated_places
from toushi.messages import warn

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
        self.path = path
        self.catalogue = read_catalogue(path, encoding)
        entries = [entry for entry in self.catalogue if entry.msgid and not entry.obsolete]
        self.empty = [x for x in entries if not (x.msgstr or any(x.msgstr_plural.values()))]
        self.language = self.catalogue.metadata.get("Language", "")
        self.already_translated = len(entries) - len(self.empty)
        self.original = str(self.catalogue).encode()
        self.segments = number_repeated_places(
            Segment(_ACCELERATOR.sub(r"\1\3", text), f"line {entry.linenum}", entry.msgctxt or "")
            for entry in self.empty
            for text in filter(None, (entry.msgid, entry.msgid_plural))
        )

    def render(
        self, translations: Sequence[str], language: str = "", from_memory: Container[int] = ()
    ) -> Rendering:
        catalogue, empty = copy.deepcopy((self.catalogue, self.empty))
        remaining = zip(self.segments, translations, strict=True)
        forms = self._complete_header(catalogue.metadata, language)
        refused = []
        for entry in empty:
            own = islice(remaining, 2 if entry.msgid_plural else 1)
            found = {segment.text: translation for segment, translation in own}
            sources = plural_sources(entry, forms) if entry.msgid_plural else [entry.msgid]
            checked = [
                _check_directives(_restore_accelerator(found, source), source, entry.flags)
                for source in sources
            ]
            if None in checked:
                refused.append(f"line {entry.linenum}")
            texts = [text or source for text, source in zip(checked, sources, strict=True)]
            if entry.msgid_plural:
                entry.msgstr_plural = dict(enumerate(texts))
            else:
                entry.msgstr = texts[0]
            if "fuzzy" not in entry.flags:
                entry.flags.insert(0, "fuzzy")
        return Rendering(str(catalogue).encode(), refused)

    def _complete_header(self, header: dict[str, Any], language: str) -> int:
        """Fill in the blanks of a template's header, and return the number of plural forms."""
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
            warn(
                "no-plural-forms",
                "{path} has no Plural-Forms, so the output gets '{rule}'. Check that.",
                path=self.path,
                rule=rule,
            )
        return 1 if single else 2


def read(path: Path, encoding: str | None = None) -> Catalogue:
    return Catalogue(path, encoding)


def _restore_accelerator(translations: dict[str, str], source: str) -> str:
    """Return the translation with its accelerator on the same letter, or else as in 打开(_O)..."""
    found = _ACCELERATOR.match(source)
    if not found:
        return translations[source]
    before, mark, rest = found.groups()
    text = translations[before + rest]
    if text == before + rest:
        return source
    if letter := regex.search(rest[0], text, regex.I):
        return text[: letter.start()] + mark + text[letter.start() :]
    words = text.rstrip(" .:…：。")
    return f"{words}({mark}{rest[0].upper()}){text[len(words) :]}"


def _check_directives(translation: str, source: str, flags: list[str]) -> str | None:
    """Return the translation with each lone % doubled, or None if it would break its program."""
    if not {"c-format", "python-format"} & {*flags}:
        return translation
    if "%" not in _DIRECTIVE.sub("", source):
        translation = regex.sub(f"({_DIRECTIVE.pattern})|%", lambda x: x[1] or "%%", translation)
    expected = _find_directives(source)
    found = _find_directives(translation)
    if any("$" in directive or "(" in directive for directive in expected + found):
        # These are numbered or named, so they may come in any order. Python has no numbers.
        if "python-format" in flags and any("$" in directive for directive in found):
            return None
        expected = _sort_without_numbers(expected)
        found = _sort_without_numbers(found)
    return translation if found == expected else None


def _find_directives(text: str) -> list[str]:
    return [directive for directive in _DIRECTIVE.findall(text) if directive != "%%"]


def _sort_without_numbers(directives: list[str]) -> list[str]:
    return sorted(regex.sub(r"\d+\$", "", directive) for directive in directives)
