"""A heading's anchor is made from its words, so a link to it must follow their translation."""

from collections import Counter
from urllib.parse import unquote

import regex
import turbohtml

_NOT_IN_ANCHOR = regex.compile(r"[^\p{L}\p{M}\p{N}\p{Pc} -]")


class Anchors:
    """The anchors that GitHub gives the headings of a rendered page."""

    def __init__(self, page: str) -> None:
        tree = turbohtml.parse(page)
        self.names: list[str] = []
        counts = Counter[str]()
        for heading in tree.select("h1, h2, h3, h4, h5, h6"):
            name = _NOT_IN_ANCHOR.sub("", heading.text.strip().lower()).replace(" ", "-")
            self.names.append(f"{name}-{counts[name]}" if counts[name] else name)
            counts[name] += 1
        self._written = {x.attr(name) for name in ("id", "name") for x in tree.select(f"[{name}]")}
        # Other generators join hyphens, and leave them out at the ends.
        loose = {regex.sub("-+", "-", name).strip("-"): n for n, name in enumerate(self.names)}
        self._numbers = loose | {name: number for number, name in enumerate(self.names)}

    def find_heading(self, fragment: str) -> int | None:
        """Return the number of the heading that `#fragment` leads to, by its words alone."""
        name = unquote(fragment)
        return None if not name or name in self._written else self._numbers.get(name.lower())
