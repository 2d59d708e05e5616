"""Tables of texts with a label each."""

from collections.abc import Sequence
from pathlib import Path

from toushi.data.readers.skips import Skips
from toushi.data.readers.tables import LABEL, Table, role
from toushi.data.sampling import Stream

TEXT = role("text sentence review input 文本 句子")


def read_labelled(paths: Sequence[Path], columns: str | None) -> Stream[tuple[str, str]]:
    rows = []
    for path in paths:
        table, skips = Table(path, [TEXT, LABEL], columns), Skips(str(path))
        found = [(text, label) for _, (text, label) in table.rows(skips)]
        skips.report(len(found), "Each row needs a text and its label; --columns picks them.")
        rows += found
    return Stream(", ".join(map(str, paths)), rows, len(rows))
