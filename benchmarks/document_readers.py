"""Readers for documents.py that share no code with toushi's formats.

Each takes a file's bytes and its encoding, if that is known, and returns the text that a person
sees. It raises a SyntaxError for an invalid file.
"""

import io
import re
import shutil
import subprocess
import zipfile
from collections import defaultdict
from typing import NamedTuple
from xml.etree import ElementTree

import docx
import lxml.html
from babel.messages.pofile import read_po
from markdown_it import MarkdownIt

DIRECTIVE = r"%(?:\(\w+\))?[-\d$*.]*l*[A-Za-z]"


class Unit(NamedTuple):
    place: object  # which a translation must not change
    text: str
    is_translatable: bool = True  # and not code, locked, marked to stay, or translated already


def name_of(element):
    return element.tag.rpartition("}")[2]


# Word: the XML itself.

WORD_PARTS = r"word/(document|header|footer|footnotes|endnotes|charts/chart|diagrams/data)\d*\.xml"


def read_word(content, encoding):
    units = []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for part in archive.namelist():
            if re.fullmatch(WORD_PARTS, part):
                units += read_word_part(ElementTree.fromstring(archive.read(part)), part)
    return units


def read_word_part(root, part):
    """A text box has the number of the paragraph that holds it, since it may move within it."""
    units = []
    paragraphs = 0

    def walk(element, texts):
        nonlocal paragraphs
        name = name_of(element)
        if name in ("Fallback", "del", "moveFrom", "rt", "oMath", "pPr"):
            return
        if name == "p":
            paragraphs += texts is None
            own = []
            for child in element:
                walk(child, own)
            units.append(Unit((part, paragraphs), "".join(own)))
            return
        if name == "t" and texts is not None:
            texts.append((element.text or "").replace("\xad", ""))
        elif name in ("tab", "br", "cr", "noBreakHyphen", "fldChar", "drawing") and texts:
            texts.append(" ")
        elif name == "docPr":
            units.extend(Unit(part, element.get(key, "")) for key in ("descr", "title"))
        elif name == "textpath":
            units.append(Unit(part, element.get("string", "")))
        elif name in ("strCache", "strLit"):
            units.extend(Unit(part, text) for text in element.itertext())
        for child in element:
            walk(child, texts)

    walk(root, None)
    return units


# HTML: libxml2's parser. Markdown is made into HTML first.

CODE = {"code", "kbd", "samp", "tt", "var", "pre", "math"}
UNSEEN = {"iframe", "script", "style", "template", "rt", "rp"}
INLINE = CODE - {"pre"} | {
    "a", "abbr", "acronym", "b", "bdi", "bdo", "big", "br", "button", "cite", "data", "del", "dfn",
    "em", "font", "i", "img", "input", "ins", "label", "mark", "nobr", "q", "rb", "ruby", "s",
    "select", "small", "span", "strike", "strong", "sub", "sup", "svg", "time", "u", "wbr",
}  # fmt: skip


def read_html(content, encoding):
    if not encoding and not re.search(rb"(?i)<meta[^>]*charset", content) and b"\0" not in content:
        encoding = "utf-8"
    root = lxml.html.document_fromstring(content, lxml.html.HTMLParser(encoding=encoding))
    texts = defaultdict(list)
    units = []
    numbers = defaultdict(int)

    def walk(element, block, wanted):
        tag = element.tag
        if not isinstance(tag, str) or tag in UNSEEN:
            return
        if tag not in INLINE:
            numbers[tag] += 1
            block = (tag, numbers[tag])
        flag = element.get("translate", "").lower()
        if tag in CODE or flag == "no" or "notranslate" in element.get("class", "").split():
            wanted = False
        wanted = wanted or flag == "yes"
        keys = ["alt", "title", "placeholder"]
        keys += ["value"] * (element.get("type", "").lower() in ("button", "submit", "reset"))
        if tag not in ("link", "meta"):
            units.extend(Unit(key, element.get(key, ""), wanted) for key in keys)
        texts[block, wanted].append(f" {element.text or ''}")
        for child in element:
            walk(child, block, wanted)
            texts[block, wanted].append(f" {child.tail or ''}")

    walk(root, None, True)
    return units + [Unit(key, "".join(parts), key[1]) for key, parts in texts.items()]


def read_markdown(content, encoding):
    text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
    text = re.sub(r"(?s)\A---\r?\n\w+:.*?\n---\r?\n", "", text)  # front matter
    page = MarkdownIt(options_update={"maxNesting": 100}).enable(["table", "strikethrough"])
    return read_html(f"<body>{page.render(text)}".encode(), "utf-8")


# XLIFF: Python's own XML parser. A unit's text is its target, or its source if that is empty.

REVIEWED = {"translated", "reviewed", "final", "signed-off"}
CONFIRMED = {"Translated", "ApprovedTranslation", "ApprovedSignOff"}


def read_xliff(content, encoding):
    root = ElementTree.fromstring(content)
    return [*read_xliff_units(root, True, iter(range(10**9)))]


def read_xliff_units(element, wanted, numbers):
    wanted = {"yes": True, "no": False}.get(element.get("translate"), wanted)
    if name_of(element) not in ("trans-unit", "segment"):
        for child in element:
            yield from read_xliff_units(child, wanted, numbers)
        return
    number = next(numbers)
    sides = {name_of(child): child for child in element}
    source, target = sides.get("seg-source", sides.get("source")), sides.get("target")
    state = element.get("state") or (None if target is None else target.get("state"))
    is_reviewed = state in REVIEWED or element.get("approved") == "yes"
    records = {x.get("id"): x.attrib for x in element.iterfind("{*}seg-defs/{*}seg")}
    sources, targets = read_xliff_side(source), read_xliff_side(target)
    if "".join(targets.values()).strip() and not any(mid for mid, _ in targets):
        sources = read_xliff_side(source, by_segments=False)
    for key in sources | targets:
        mid, is_free = key
        before, after = sources.get(key, ""), targets.get(key, "")
        record = records.get((mid or "").replace("_x0020_", " "), {})
        is_copy = after.split() == before.split()
        is_done = is_reviewed or record.get("conf") in CONFIRMED if is_copy else True
        has_target = any(targets.get((mid, free), "").strip() for free in (True, False))
        is_open = wanted and is_free and record.get("locked") != "true"
        text = after if has_target else before
        yield Unit((number, *key), text, is_open and not (has_target and is_done))


def read_xliff_side(side, by_segments=True):
    """Return the text of each segment, by its `mid` and by whether it may be translated."""
    texts = defaultdict(str)

    def walk(element, mid, is_free):
        if element.get("mtype") == "seg" and by_segments:
            mid = element.get("mid")
        if element.get("mtype") == "protected" or element.get("translate") == "no":
            is_free = False
        texts[mid, is_free] += f" {element.text or ''}"
        for child in element:
            if name_of(child) in ("g", "mrk", "pc") and child.get("mtype") != "x-sdl-deleted":
                walk(child, mid, is_free)
            texts[mid, is_free] += "".join(f" {x.text or ''}" for x in child.iterfind("{*}sub"))
            texts[mid, is_free] += f" {child.tail or ''}"

    if side is not None:
        walk(side, None, True)
    return texts


# PO: Babel's parser.


def read_catalogue(content, encoding):
    text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
    text = re.sub(r"(?m)^domain .*", "", text)  # Babel knows neither of these forms
    text = re.sub(r'(?m)^(msgstr\[\d\])\s+"', r'\1 "', text)
    units = []
    for message in read_po(io.StringIO(text)):
        sources = message.id if message.pluralizable else [message.id]
        targets = message.string if message.pluralizable else [message.string]
        shown = (targets if any(targets) else sources)[-1] if message.id else ""
        shown = re.sub(DIRECTIVE, " ", shown)
        units.append(Unit((message.context, message.id), shown, not any(targets)))
    return units


def is_accepted(content, suffix):
    """Tell whether python-docx opens a Word file, and msgfmt compiles a catalogue."""
    if suffix == ".po" and shutil.which("msgfmt"):
        command = ["msgfmt", "--use-fuzzy", "--output-file", "-", "-"]
        return not subprocess.run(command, input=content, capture_output=True).returncode
    if suffix == ".docx":
        try:
            docx.Document(io.BytesIO(content))
        except (KeyError, ValueError, SyntaxError):
            return False
    return True


READERS = {
    ".docx": read_word,
    ".html": read_html,
    ".md": read_markdown,
    ".po": read_catalogue,
    ".sdlxliff": read_xliff,
    ".xlf": read_xliff,
}
