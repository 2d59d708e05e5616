"""PO and POT. Empty messages are filled and marked fuzzy; all else keeps its bytes."""

from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

import regex
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from toushi.data.languages import base_language
from toushi.data.readers.gettext import (
    ENGLISH,
    find_header,
    parse_header,
    parse_plural_forms,
    read_po_text,
)
from toushi.data.readers.po_syntax import Entry, format_field, parse_entries
from toushi.documents.base import (
    Block,
    Document,
    Rendering,
    Reviewed,
    Segment,
    number_repeated_places,
)
from toushi.documents.gettext import blocks
from toushi.documents.gettext.messages import CONTROLS, finish_translation, prepare_source
from toushi.documents.splicing import Edit, splice
from toushi.messages import Message, warn

_NO_WORDS = regex.compile(rf"(?:\s|{CONTROLS})*+")
_NO_SINGULAR = Message(
    "no-singular-form", "this language has no form for 1 alone, so only the plural's row is used"
)


class PoFile(Document):
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.text = read_po_text(path, encoding)
        self.original = self.text.encode(errors="replace")
        self.newline = regex.search(r"\r\n|\r|\n|$", self.text)[0] or "\n"
        entries = [*parse_entries(self.text, path)]
        self.header = find_header(entries)
        self.fields = parse_header(self.header.targets[0]) if self.header else {}
        self.language = self.fields.get("Language", "")
        self.stated_forms = parse_plural_forms(self.fields.get("Plural-Forms", ""))
        self.empty = [entry for entry in entries if entry.source and not any(entry.targets)]
        self.already_translated = sum(bool(x.source) for x in entries) - len(self.empty)
        self.segments = number_repeated_places(
            Segment(prepare_source(message), f"line {entry.line}", entry.context)
            for entry in self.empty
            for message in self._list_messages(entry)
        )

    def render(
        self, translations: Sequence[str], language: str = "", from_memory: Container[int] = ()
    ) -> Rendering:
        changes = self._complete_header(language)
        forms = self.stated_forms or parse_plural_forms(changes.get("Plural-Forms", "")) or ENGLISH
        edits = [self._write_header(changes)] if changes else []
        remaining = zip(self.segments, translations, strict=True)
        refused = []
        notices = []
        for entry in self.empty:
            finished = {}
            # With more than two forms, one translation of the plural stands for several.
            is_draft = entry.plural is not None and forms.total > 2
            for message, (segment, text) in zip(
                self._list_messages(entry), remaining, strict=False
            ):
                finished[message] = finish_translation(text, message, entry.flags)
                if finished[message] is None:
                    refused.append(segment.place)
                is_reviewed = isinstance(text, Reviewed)
                if forms.singular is not None or entry.plural in (None, message):
                    is_draft |= not is_reviewed or finished[message] is None
                elif is_reviewed:  # a template did not say so when the segments were listed
                    notices.append((segment.place, _NO_SINGULAR))
            messages = {"msgstr": entry.source}
            if entry.plural is not None:
                messages = {
                    f"msgstr[{form}]": entry.source if form == forms.singular else entry.plural
                    for form in range(forms.total)
                }
            edits += self._mark_fuzzy(entry) if is_draft or not finished else []
            edits.append(
                self._fill(entry, {key: finished.get(x) or x for key, x in messages.items()})
            )
        return Rendering(splice(self.text, edits).encode(errors="replace"), refused, notices)

    def read_blocks(self, content: bytes) -> Iterable[Block]:
        return blocks.read_blocks(parse_entries(content.decode(), self.path))

    def _list_messages(self, entry: Entry) -> list[str]:
        """Return an entry's texts to translate. The singular is one only if a form may take it."""
        messages = [entry.source, entry.plural or ""]
        if entry.plural is not None and self.stated_forms and self.stated_forms.singular is None:
            del messages[0]
        return [message for message in dict.fromkeys(messages) if not _NO_WORDS.fullmatch(message)]

    def _mark_fuzzy(self, entry: Entry) -> Iterator[Edit]:
        start = entry.flags_start
        if not self.text.startswith("#,", start):
            yield Edit(start, start, [f"#, fuzzy{self.newline}"])
        elif "fuzzy" not in entry.flags:
            yield Edit(start, start + len("#,"), ["#, fuzzy," if entry.flags else "#, fuzzy"])

    def _fill(self, entry: Entry, targets: dict[str, str]) -> Edit:
        fields = (format_field(keyword, text, self.newline) for keyword, text in targets.items())
        return Edit(entry.targets_start, entry.end, [self.newline.join(fields)])

    def _complete_header(self, language: str) -> dict[str, str]:
        """Return the fields that must change: the charset, and the blanks of a template."""
        changes = {}
        if "utf-8" not in self.fields.get("Content-Type", "").lower():
            changes["Content-Type"] = "text/plain; charset=UTF-8"
        if language and base_language(self.language) in ("", "ll"):
            base, *details = language.replace("_", "-").split("-x-")[0].split("-")
            details = [part.title() if len(part) == 4 else part.upper() for part in details]
            changes["Language"] = "_".join([base, *details])
        has_plurals = any(entry.plural is not None for entry in self.empty)
        if not self.stated_forms and (has_plurals or "Plural-Forms" in self.fields):
            changes["Plural-Forms"] = _find_plural_rule(changes.get("Language", self.language))
            warn(
                "no-plural-forms",
                "{path} has no Plural-Forms, so the output gets '{rule}'. Check that.",
                path=self.path,
                rule=changes["Plural-Forms"],
            )
        return changes

    def _write_header(self, changes: dict[str, str]) -> Edit:
        lines = self.header.targets[0].splitlines() if self.header else []
        names = [line.partition(":")[0].strip() for line in lines]
        new = {name: f"{name}: {value}" for name, value in changes.items()}
        lines = [new.get(name, line) for name, line in zip(names, lines, strict=True)]
        lines += [line for name, line in new.items() if name not in names]
        field = format_field("msgstr", "".join(f"{line}\n" for line in lines), self.newline)
        if self.header:
            return Edit(self.header.targets_start, self.header.end, [field])
        return Edit(0, 0, [self.newline.join(['msgid ""', field, "", ""])])


def read(path: Path, encoding: str | None = None) -> PoFile:
    return PoFile(path, encoding)


def _find_plural_rule(language: str) -> str:
    try:
        return get_plural(base_language(language.partition("@")[0]) or "en").plural_forms
    except (UnknownLocaleError, ValueError):
        return "nplurals=2; plural=(n != 1);"
