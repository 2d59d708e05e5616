"""Take an ICU message apart into texts to translate, and put it together again.

    You have {n, plural, one {# file} other {# files}}.
    ─▶ "You have %1$d file." and "You have %1$d files."
    ─▶ {n, plural, one {你有#个文件。} other {你有#个文件。}}

The text around a choice moves into its branches, so that each branch is a whole sentence.
"""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from .normalise import LETTER

MAX_FORMS = 50  # of one message. Each choice multiplies them when text moves into its branches.

_CHOICE = re.compile(r"(?<!`)\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")
_HEAD = re.compile(r"([^,]*,[^,]*,(?:\s*offset:\s*-?[0-9]+)?)(\s*)")
# A document must get back each of its tags and line breaks once, and printf each placeholder.
_NOT_REPEATABLE = re.compile(r"</?[gx][0-9]|\n|%[\w(@]")
_STAND_IN = re.compile(r"%([0-9]{1,9})\$[ds]")
_SPECIAL_RUN = re.compile("[{}']+")
_SPECIAL_RUN_IN_PLURAL = re.compile("[{}#']+")
# Where one apostrophe would open a quotation: before syntax, and as in l'<b>.
_BEFORE_SYNTAX = re.compile(rf"\Z|{_STAND_IN.pattern}|(?<=\w')<")


@dataclass(frozen=True)
class _Argument:
    source: str  # {name}, {n, number} or #
    name: str
    is_number: bool


@dataclass(frozen=True)
class _Choice:
    name: str
    is_plural: bool
    head: str  # {n, plural,
    gap: str  # the spaces before each branch
    foot: str  # the closing brace, with the spaces before it
    branches: dict[str, list["_Node"]]


_Node = str | _Argument | _Choice


@dataclass(frozen=True)
class _Passage:
    """A text to translate. Its arguments have stand-ins, which tell a number from a name."""

    text: str
    arguments: dict[str, str]  # by their stand-ins
    is_in_plural: bool

    def escape_translation(self, translation: str, doubles_apostrophes: bool) -> str:
        def escape_run(run: re.Match[str]) -> str:
            if run[0] == "'" and not doubles_apostrophes:
                return "''" if _BEFORE_SYNTAX.match(translation, run.end()) else "'"
            doubled = run[0].replace("'", "''")
            literal = doubled.lstrip("'")
            return doubled.removesuffix(literal) + f"'{literal}'" if literal else doubled

        special = _SPECIAL_RUN_IN_PLURAL if self.is_in_plural else _SPECIAL_RUN
        escaped = special.sub(escape_run, translation)
        return _STAND_IN.sub(lambda found: self.arguments.get(found[0], found[0]), escaped)


@dataclass(frozen=True)
class IcuMessage:
    parts: list[str | _Passage]  # a string is syntax
    doubles_apostrophes: bool  # the source does, even where it need not

    @property
    def texts(self) -> list[str]:
        passages = (part for part in self.parts if isinstance(part, _Passage))
        return [passage.text for passage in passages if _has_words(passage)]

    def join(self, translations: Iterable[str]) -> str:
        """`translations` has one for each of `texts`."""
        given = iter(translations)
        written = []
        for part in self.parts:
            if isinstance(part, _Passage):
                text = next(given) if _has_words(part) else part.text
                part = part.escape_translation(text, self.doubles_apostrophes)
            written.append(part)
        return "".join(written)


def parse_icu_message(text: str) -> IcuMessage | None:
    """Return None unless the text is a valid message with a plural or a select."""
    if not _CHOICE.search(text):
        return None
    from pyicumessageformat import Parser  # so an export needs it only for such texts

    before, message, after = text.partition(text.strip())
    try:
        tree = Parser({"include_indices": True, "require_other": False}).parse(message)
    except (SyntaxError, ValueError):
        return None
    nodes = _convert_tree(tree, message, counts=())
    choices = [*_list_choices(nodes)]
    if not choices:  # it was in quotes
        return None
    # Inside another choice, # must become {n, number}, which has no offset.
    has_fixed_hash = len(choices) > 1 and any("offset:" in choice.head for choice in choices)
    if len(choices) <= MAX_FORMS and _count_forms(nodes) <= MAX_FORMS and not has_fixed_hash:
        nodes = _move_text_into_branches(nodes)
    first_number = 1 + max(map(int, _STAND_IN.findall(text)), default=0)
    return IcuMessage([before, *_list_parts(nodes, None, first_number), after], "''" in text)


def _convert_tree(tree: Sequence[Any], message: str, counts: Collection[str]) -> list[_Node]:
    """Give the library's nodes their source text. `counts` names the plurals around them."""
    nodes: list[_Node] = []
    for node in tree:
        if isinstance(node, str):
            nodes.append(node)
            continue
        name = node["name"]
        source = message[node["start"] : node["end"]]
        if "options" not in node:
            nodes.append(_Argument(source, name, node.get("type") == "number" or name in counts))
            continue
        is_plural = node["type"] != "select"
        inner_counts = [*counts, name] if is_plural else counts
        branches = {
            selector: _convert_tree(branch, message, inner_counts)
            for selector, branch in node["options"].items()
        }
        head, gap = _HEAD.split(source, maxsplit=1)[1:3]
        foot = source[len(source[:-1].rstrip()) :]
        nodes.append(_Choice(name, is_plural, head, gap, foot, branches))
    return nodes


def _list_choices(nodes: Sequence[_Node]) -> Iterator[_Choice]:
    for node in nodes:
        if isinstance(node, _Choice):
            yield node
            for branch in node.branches.values():
                yield from _list_choices(branch)


def _count_forms(nodes: Sequence[_Node]) -> int:
    choices = (node for node in nodes if isinstance(node, _Choice))
    return math.prod(sum(map(_count_forms, choice.branches.values())) for choice in choices)


def _move_text_into_branches(nodes: Sequence[_Node]) -> list[_Node]:
    choices = [node for node in nodes if isinstance(node, _Choice)]
    if not choices:
        return [*nodes]
    if any(isinstance(node, str) and _NOT_REPEATABLE.search(node) for node in nodes):
        return [_surround_branches(x, [], []) if isinstance(x, _Choice) else x for x in nodes]
    place = nodes.index(choices[0])
    return [_surround_branches(choices[0], nodes[:place], nodes[place + 1 :])]


def _surround_branches(choice: _Choice, before: Sequence[_Node], after: Sequence[_Node]) -> _Choice:
    branches = {
        selector: _move_text_into_branches([*before, *branch, *after])
        for selector, branch in choice.branches.items()
    }
    return replace(choice, branches=branches)


def _list_parts(
    nodes: Sequence[_Node], parent: _Choice | None, first_number: int
) -> Iterator[str | _Passage]:
    for is_choice, group in groupby(nodes, key=lambda node: isinstance(node, _Choice)):
        run = [*group]
        if not is_choice:
            yield _make_passage(run, parent, first_number)
        for choice in (node for node in run if isinstance(node, _Choice)):
            yield choice.head
            for selector, branch in choice.branches.items():
                yield f"{choice.gap}{selector}{' ' if choice.gap else ''}{{"
                yield from _list_parts(branch, choice, first_number)
                yield "}"
            yield choice.foot


def _make_passage(nodes: Sequence[_Node], parent: _Choice | None, first_number: int) -> _Passage:
    plural = parent if parent and parent.is_plural else None
    texts = []
    arguments: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, _Argument):
            stand_in = f"%{first_number + len(arguments)}${'d' if node.is_number else 's'}"
            has_moved = node.source == "#" and not (plural and plural.name == node.name)
            arguments[stand_in] = f"{{{node.name}, number}}" if has_moved else node.source
            texts.append(stand_in)
        elif isinstance(node, str):
            texts.append(node)
    return _Passage("".join(texts), arguments, is_in_plural=plural is not None)


def _has_words(passage: _Passage) -> bool:
    return bool(LETTER.search(_STAND_IN.sub("", passage.text)))
