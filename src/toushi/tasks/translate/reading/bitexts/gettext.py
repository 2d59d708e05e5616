"""PO and MO, the catalogues of programs' messages."""

from collections.abc import Iterator
from pathlib import Path

from toushi.data.readers.gettext import plural_sources, read_catalogue
from toushi.tasks.translate.reading.bitexts.unit import Unit, language_code


def read_units(path: Path, encoding: str | None = None) -> Iterator[Unit]:
    """An MO file has no lines, so its entries are counted in their place."""
    catalogue = read_catalogue(path, encoding)
    source = language_code(catalogue.metadata.get("X-Source-Language", "en"))
    in_folder = path.parent.parent.name if path.parent.name == "LC_MESSAGES" else ""
    target = language_code(catalogue.metadata.get("Language") or in_folder)
    target = f"{target}-x-target" if target == source else target
    for number, entry in enumerate(catalogue, 1):
        if entry.obsolete:
            continue
        pairs = [(entry.msgid, entry.msgstr)]
        if forms := [text for _, text in sorted(entry.msgstr_plural.items())]:
            # Further forms, as Russian has, would teach two translations of one source.
            pairs = [*zip(plural_sources(entry, len(forms)), forms[:2], strict=False)]
            pairs += [(entry.msgid, forms[0])] if len(forms) == 1 else []
        line = getattr(entry, "linenum", 0) or number
        reviewed = "fuzzy" not in entry.flags
        context = entry.msgctxt or ""
        yield from (Unit(line, {source: a, target: b}, reviewed, context) for a, b in pairs)
