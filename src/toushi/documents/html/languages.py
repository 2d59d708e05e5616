"""Make a translated page declare its new language, and the direction of its script."""

import html
from collections.abc import Iterator

import regex
from turbohtml import Element

from toushi.documents.html.tree import locate_value, parse_page
from toushi.documents.splicing import Edit, splice

_LETTERS = {
    "ltr": regex.compile(r"\p{Bidi_Class=L}"),
    "rtl": regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]"),
}
_DECLARING = "html, body, [lang], [xml\\:lang], [dir]"
_SAMPLE = 10_000  # characters


def declare_language(source: str, output: str, language: str, translated: str) -> str:
    """Correct `lang` and `dir` wherever the text has changed. `translated` is the new text.

    If the language is not known, `lang` becomes empty, which is HTML's way to say so.
    """
    unchanged = {_hash_text(element) for element in parse_page(source).select(_DECLARING)}
    tree = parse_page(output)
    changed = [x for x in tree.select(_DECLARING) if _hash_text(x) not in unchanged]
    direction = max(_LETTERS, key=lambda name: len(_LETTERS[name].findall(translated[:_SAMPLE])))
    code = html.escape(language.replace("_", "-"))

    edits = [*_add_direction(changed, direction)]
    for element in changed:
        edits += _set_value(output, element, "lang", code)
        edits += _set_value(output, element, "xml:lang", code)
        if (element.attr("dir") or "").lower() in _LETTERS:  # and not "auto"
            edits += _set_value(output, element, "dir", direction)
    for meta in tree.select("meta[http-equiv=content-language i]") if changed else ():
        edits += _set_value(output, meta, "content", code)
    return splice(output, edits)


def _hash_text(element: Element) -> int:
    """Spaces are left out of a short text, since a translated sentence loses its line breaks."""
    text = element.text
    return hash(text if len(text) > _SAMPLE else "".join(text.split()))


def _set_value(page: str, element: Element, name: str, value: str) -> Iterator[Edit]:
    if place := locate_value(page, element, name):
        is_quoted = page[place.start - 1] in "\"'"
        yield Edit(place.start, place.stop, [value if value or is_quoted else '""'])


def _add_direction(elements: list[Element], direction: str) -> Iterator[Edit]:
    """A page runs from left to right unless its <html> or <body> says otherwise."""
    roots = [element for element in elements if element.tag in ("html", "body")]
    locations = [root.source_location for root in roots if root.source_location]
    if direction == "rtl" and locations and not any("dir" in root.attrs for root in roots):
        end = locations[0].start_tag.end_offset - len(">")
        yield Edit(end, end, [' dir="rtl"'])
