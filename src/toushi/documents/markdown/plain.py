"""What a person sees of Markdown: the page that it renders to. It knows nothing of segments."""

import re
from collections.abc import Iterator
from pathlib import Path

from toushi.documents.base import Block, Left
from toushi.documents.html import plain
from toushi.documents.markdown.anchors import Anchors
from toushi.documents.markdown.rendering import render_markdown
from toushi.documents.markdown.syntax import make_environment, split_front_matter
from toushi.messages import Message

_FRONT_MATTER = Message("left-front-matter", "front matter")
_REASONS = plain.REASONS | {
    "md-address": Message("left-address", "an address"),
    "md-formula": plain.FORMULA,
    "md-template": plain.TEMPLATE,
}
_LINK = re.compile(r"""(?<=\shref=)(?:"#[^\s"<>]+"|'#[^\s'<>]+'|#[^\s"'<>]+)""", re.IGNORECASE)


def read_blocks(path: Path, source: str) -> Iterator[Block]:
    front_matter, body = split_front_matter(source)
    if front_matter:
        yield Block("line 1", "", front_matter, [Left(front_matter.strip("-+\n"), _FRONT_MATTER)])
    page, lines = render_markdown(body, make_environment(path))
    anchors = Anchors(page)

    def name_target(link: re.Match[str]) -> str:
        """A link keeps its structure if it leads to the same heading."""
        number = anchors.find_heading(link[0].strip("\"'#"))
        return link[0] if number is None else f'"heading {number}"'

    yield from plain.read_blocks(_LINK.sub(name_target, page), _REASONS, lambda n: lines[n - 1])
