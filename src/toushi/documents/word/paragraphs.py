"""A paragraph of Word's own, or of DrawingML in a chart or a shape: segments out, runs in."""

import copy
import re
from collections.abc import Iterable, Sequence
from itertools import groupby, zip_longest

from lxml import etree

from toushi.data.readers.xml import Element, name_of
from toushi.documents.inline import Markup
from toushi.documents.word import languages
from toushi.documents.word.formats import Format
from toushi.documents.word.languages import Language
from toushi.documents.word.phrases import make_phrase
from toushi.documents.word.pieces import CONTAINER_SETTINGS, Piece

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_ELEMENTS_FOR_CHARACTERS = {"\t": "tab", "\n": "br"}


class Paragraph:
    """Each stretch of words between its tabs and other fixed pieces is a segment."""

    def __init__(self, element: Element, pieces: Iterable[Piece]) -> None:
        self.element = element
        self.stretches = [[*group] for _, group in groupby(pieces, lambda x: x.role == "fixed")]
        self.phrases = {
            index: make_phrase(stretch)
            for index, stretch in enumerate(self.stretches)
            if any(any(map(str.isalpha, piece.text)) for piece in stretch)
        }
        self.inlines = [phrase.inline for phrase in self.phrases.values()]

    def fill(self, translations: Sequence[str], language: Language) -> None:
        """Elements are moved and never copied, so a text box among them can be filled later."""
        texts = dict(zip(self.phrases, translations, strict=True))
        writer = _Writer(self.element, language)
        for index, stretch in enumerate(self.stretches):
            phrase = self.phrases.get(index)
            if phrase is None or texts[index] == phrase.inline.text:
                writer.write_pieces(stretch)
            else:
                writer.write_pieces(phrase.before)
                writer.write_translation(phrase.inline.parse(texts[index]), phrase.properties)
                writer.write_pieces(phrase.after)
        source = "".join(inline.words for inline in self.inlines)
        languages.set_language_of_paragraph(self.element, language, source)
        for control in self.element.iterancestors("{*}sdt"):
            _unbind_control(control)


class _Writer:
    """Empties a paragraph, and adds to its end."""

    def __init__(self, paragraph: Element, language: Language) -> None:
        self.parent = paragraph
        self.language = language
        self.namespace = paragraph.tag.removesuffix("p")
        self.is_drawing = languages.is_drawing(paragraph)
        paragraph[:] = []

    def write_pieces(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            if not piece.steps:
                self._add_text(piece.text, piece.properties)
            for action, element, properties in piece.steps:
                if action == "add":
                    self.parent.append(element)
                elif action == "add in a run":
                    self._add_run(properties).append(element)
                elif action == "enter":
                    element[:] = [x for x in element if name_of(x) in CONTAINER_SETTINGS]
                    _unbind_control(element)
                    self.parent.append(element)
                    self.parent = element
                else:
                    self.parent = self.parent.getparent()

    def write_translation(self, items: Sequence[str | Markup], plain: Element) -> None:
        formats = [plain]
        for item, following in zip_longest(items, items[1:]):
            if isinstance(item, str):
                words = item.rstrip(" ") if _is_break(following) else item
                for text, is_rtl in languages.split_by_direction(words, self.language):
                    run = self._add_text(text, formats[-1])
                    languages.set_language_of_run(run, self.language, is_rtl)
            elif not isinstance(item.value, Format):
                self.write_pieces([item.value])
            elif item.kind == "open":
                formats.append(item.value.properties)
            else:
                formats.pop()

    def _add_text(self, text: str, properties: Element) -> Element:
        run = self._add_run(properties)
        if self.is_drawing:
            etree.SubElement(run, f"{self.namespace}t").text = text
            return run
        for part in filter(None, re.split("([\t\n])", text)):
            if part in _ELEMENTS_FOR_CHARACTERS:
                etree.SubElement(run, self.namespace + _ELEMENTS_FOR_CHARACTERS[part])
            else:
                etree.SubElement(run, f"{self.namespace}t", {_SPACE: "preserve"}).text = part
        return run

    def _add_run(self, properties: Element) -> Element:
        run = etree.SubElement(self.parent, f"{self.namespace}r")
        if properties is not None:
            run.append(copy.deepcopy(properties))
        return run


def _is_break(item: str | Markup | None) -> bool:
    return isinstance(item, Markup) and isinstance(item.value, Piece) and item.value.role == "break"


def _unbind_control(control: Element) -> None:
    """Word fills a bound content control from its data on opening, which undoes a translation."""
    for settings in control.iterchildren("{*}sdtPr"):
        if settings.find("{*}showingPlcHdr") is None:  # an empty one has only its prompt to lose
            settings[:] = [x for x in settings if name_of(x) != "dataBinding"]
