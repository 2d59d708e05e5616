"""PO and MO, the catalogues of programs' messages."""

from collections.abc import Iterator
from pathlib import Path

from toushi.data.readers.gettext import ENGLISH, PluralForms, parse_plural_forms, read_catalogue
from toushi.data.readers.po_syntax import Entry
from toushi.tasks.translate.reading.bitexts.unit import TranslationUnit, language_code


def read_units(path: Path, encoding: str | None = None) -> Iterator[TranslationUnit]:
    header, messages = read_catalogue(path, encoding)
    source = language_code(header.get("X-Source-Language", "en"))
    in_folder = path.parent.parent.name if path.parent.name == "LC_MESSAGES" else ""
    target = language_code(header.get("Language") or in_folder)
    target = f"{target}-x-target" if target == source else target
    forms = parse_plural_forms(header.get("Plural-Forms", "")) or ENGLISH
    for entry in messages:
        reviewed = "fuzzy" not in entry.flags
        for a, b in _find_pairs(entry, forms):
            yield TranslationUnit(entry.line, {source: a, target: b}, reviewed, entry.context)


def _find_pairs(entry: Entry, forms: PluralForms) -> list[tuple[str, str]]:
    """Further forms, as Russian has, would teach two translations of one source."""
    if entry.plural is None:
        return [(entry.source, entry.targets[0])]
    if len(entry.targets) == 1:
        return [(entry.plural, entry.targets[0]), (entry.source, entry.targets[0])]
    sources = {forms.singular: entry.source, forms.plural: entry.plural}
    return [(sources[form], text) for form, text in enumerate(entry.targets) if form in sources]
