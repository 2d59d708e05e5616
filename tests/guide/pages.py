"""Read the guide's pages, and run their code as a reader would."""

import io
import re
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs/guide"
CHAPTERS = {int(x.name[:2]): x for x in sorted(GUIDE.glob("[0-9]*.md")) if x.suffixes == [".md"]}
ONE_PROGRAM = range(1, 11)  # each of these chapters goes on from the one before it


def read_blocks(page):
    """Return the kind and the text of each fenced block."""
    return re.findall(r"^```(.*?)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@cache
def run_chapter(number):
    """Run a chapter's Python, check what each block prints, and return the names that it made."""
    names = dict(run_chapter(number - 1)) if number in ONE_PROGRAM[1:] else {"__name__": "guide"}
    blocks = read_blocks(CHAPTERS[number])
    for (kind, code), (next_kind, shown) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if kind == "python":
            with redirect_stdout(io.StringIO()) as printed:
                exec(compile(code, f"<chapter {number}>", "exec"), names)
            expected = shown if next_kind == "text" else ""
            assert printed.getvalue() == expected, f"{code}\nprints\n{printed.getvalue()}"
    return names
