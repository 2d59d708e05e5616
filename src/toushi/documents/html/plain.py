"""What a person sees on a page. It walks the tree, and knows nothing of pieces or segments."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from turbohtml import Element, Node, Text

from toushi.documents.base import CODE, MARKED, Block, Left
from toushi.documents.html.tree import parse_page
from toushi.messages import Message

FORMULA = Message("left-formula", "a formula")
TEMPLATE = Message("left-template", "a template's code")
_FIELD = Message("left-form-field", "the content of a form's field")

_MONOSPACE = ("code", "kbd", "samp", "tt", "var")
REASONS = {
    **dict.fromkeys([*_MONOSPACE, "listing", "plaintext", "pre", "xmp"], CODE),
    "math": FORMULA,
    "textarea": _FIELD,
}
_STARTS_A_LINE = re.compile(
    "address|article|aside|blockquote|caption|center|d[dlt]|details|dialog|dir|div|fieldset"
    "|figcaption|figure|footer|form|h[1-6r]|header|hgroup|legend|li|main|menu|nav|[ou]l|p|pre"
    "|search|section|summary|t[dhr]|table|title|xmp"
)
# A sentence can move these, with whatever blocks they hold.
_BOXES = ("audio", "canvas", "object", "select", "svg", "template", "video")
_SEPARATE = (*_BOXES, "br", "button", "desc", "img", "input", "label", "option", "text", "title")
_NOT_SHOWN = ("iframe", "metadata", "noembed", "noframes", "script", "style")
_SPELLING = ("rb", "rp", "rt", "rtc", "ruby", "wbr")  # which a translation does not have
_SHOWN_VALUE = re.compile(
    "abbr|alt|label|placeholder|summary|title|aria-(label|placeholder|(role)?description|valuetext)"
)
_TEMPLATE_CODE = re.compile(
    r"(\{\{(?>.*?(?=\{\{|\}\}))\}\}+|[{<]%(?>.*?(?=[{<]%|%[}>]))%[}>]|<[#@]\w[^<>]*>)", re.DOTALL
)


class _Context(NamedTuple):
    depth: int = 0  # in blocks
    in_box: bool = False
    reason: Message | None = None  # that its text stays
    value_reason: Message | None = None  # that its attributes stay
    in_unclosed_code: bool = False


@dataclass
class _Draft:
    """A block, while it is being read."""

    line: int = 0
    texts: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)  # of attributes
    left: list[Left] = field(default_factory=list)
    blocks: list[str] = field(default_factory=list)  # that have started since the last block
    inlines: list[str] = field(default_factory=list)

    def add_text(self, text: str, reason: Message | None, into: list[str]) -> None:
        for index, part in enumerate([text] if reason else _TEMPLATE_CODE.split(text)):
            if reason or index % 2:
                self.left.append(Left(part, reason or TEMPLATE))
                into.append(" ")
            else:
                into.append(part.replace("\N{SOFT HYPHEN}", ""))

    def finish(self, line: int) -> Block:
        text = " ".join(" ".join(["".join(self.texts), *self.values]).split())
        kept = sorted(word for one in self.left for word in one.text.split())
        left = [
            Left(" ".join("".join(one.text for one in same).split()), reason)
            for reason, same in groupby(self.left, lambda one: one.reason)
        ]
        structure = self.blocks, sorted(self.inlines), kept
        return Block(f"line {line}", text, structure, [one for one in left if one.text])


def read_blocks(
    page: str, reasons: Mapping[str, Message] = REASONS, to_line: Callable[[int], int] = int
) -> Iterator[Block]:
    """`reasons` names the elements whose text stays. `to_line` renumbers the lines."""
    draft, line = _Draft(), 1
    for node, context in _walk(parse_page(page), reasons):
        if node is None and draft.line:
            yield draft.finish(to_line(draft.line))
            draft = _Draft()
        elif isinstance(node, str):
            draft.texts.append(node)
        elif isinstance(node, Text):
            draft.add_text(node.data, context.reason, draft.texts)
            if node.data.strip() and not draft.line:
                draft.line = line + node.data.removesuffix(node.data.lstrip()).count("\n")
            line += node.data.count("\n")
        elif isinstance(node, Element) and node.source_location:
            line = node.source_location.start_tag.end_line
            _add_element(draft, node, context)
            if draft.inlines or draft.values:
                draft.line = draft.line or line
    if draft.line or draft.blocks:
        yield draft.finish(to_line(draft.line or line))


def _walk(
    root: Node, reasons: Mapping[str, Message]
) -> Iterator[tuple[Node | str | None, _Context]]:
    """Yield the nodes in order, with None where a line ends, and a space where words part."""
    todo: list[tuple[Node | str | None, _Context]] = [(root, _Context())]
    while todo:
        node, context = todo.pop()
        if isinstance(node, Element):
            is_block = bool(_STARTS_A_LINE.fullmatch(node.tag)) and not context.in_box
            context = _enter(node, context, is_block, reasons)
            if is_block or node.tag in _SEPARATE or _STARTS_A_LINE.fullmatch(node.tag):
                edge = (None if is_block else " "), context
                yield edge
                todo.append(edge)
            is_reading = node.tag in ("rp", "rt", "rtc") and not context.reason
            if is_reading or node.tag in _NOT_SHOWN:
                yield node, context
                continue
        yield node, context
        if isinstance(node, Node) and not isinstance(node, Text):
            todo += ((child, context) for child in reversed([*node.children]))


def _enter(
    element: Element, outer: _Context, is_block: bool, reasons: Mapping[str, Message]
) -> _Context:
    """Return the context of what an element holds."""
    reason, in_unclosed_code = outer.reason, outer.in_unclosed_code
    if is_block and in_unclosed_code:  # what follows an unclosed <code> is prose
        reason, in_unclosed_code = None, False
    translate = (element.attr("translate") or "").lower()
    if translate == "no" or "notranslate" in (element.attr("class") or "").lower().split():
        reason, in_unclosed_code = MARKED, False
    elif translate == "yes":
        reason = None
    value_reason = reason
    location = element.source_location
    if not reason and translate != "yes" and location and element.tag in reasons:
        reason = reasons[element.tag]
        in_unclosed_code = element.tag in _MONOSPACE and not location.end_tag
    in_box = outer.in_box or element.tag in _BOXES
    return _Context(outer.depth + is_block, in_box, reason, value_reason, in_unclosed_code)


def _add_element(draft: _Draft, element: Element, context: _Context) -> None:
    fixed = []
    for name in element.attrs:
        value = element.attr(name) or ""
        if _is_shown(element, name):
            draft.add_text(f" {value} ", context.value_reason, draft.values)
        elif name not in ("dir", "lang", "xml:lang"):
            fixed.append((name, value))
    if _STARTS_A_LINE.fullmatch(element.tag) and not context.in_box:
        draft.blocks.append(f"{context.depth} {element.tag} {fixed}")
    elif element.tag not in (*_SPELLING, "body", "head", "html", "meta"):
        draft.inlines.append(f"{element.tag} {fixed}")


def _is_shown(element: Element, name: str) -> bool:
    """Tell whether an attribute is shown: on the page, by a screen reader, or in search results."""
    if (element.tag, name) == ("input", "value"):
        return element.matches("[type=button i], [type=reset i], [type=submit i]")
    if (element.tag, name) == ("meta", "content"):
        subject = (element.attr("name") or element.attr("property") or "").lower()
        subject = subject.removeprefix("og:").removeprefix("twitter:")
        return subject in ("description", "image:alt", "keywords", "title")
    return bool(_SHOWN_VALUE.fullmatch(name)) and element.tag not in ("link", "style")
