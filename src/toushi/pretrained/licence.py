"""Tell the user a pretrained model's licence, from the header of its model card."""

import re

from toushi.console import printable, shorten
from toushi.errors import InputError
from toushi.messages import say, warn
from toushi.pretrained.hub import ModelFiles

_HEADER = re.compile(r"\s*---\s*\n(.*?)\n---", re.DOTALL)
# A value may be a list, and its first item may stand on the next line.
_LICENCE = re.compile(r"""^license(?:_name)?:[ \t]*(?:\n\s*-)?[ \t\["']*(\w[\w. -]*)""", re.M)
_NON_COMMERCIAL = re.compile(r"\bnc\b|non.?commercial|research", re.IGNORECASE)
_MAX_CHARACTERS = 1_000_000  # a header can list hundreds of scores


def report_licence(files: ModelFiles) -> None:
    licence = _read_licence(files)
    if not licence:
        say("licence-unknown", "No licence was found in the model's README.md. Check its terms.")
    elif _NON_COMMERCIAL.search(licence):
        warn(
            "licence-non-commercial",
            "Licence: {licence}. It forbids commercial use, also of a model fine-tuned from it.",
            licence=licence,
        )
    else:
        say("licence", "Licence: {licence}.", licence=licence)


def _read_licence(files: ModelFiles) -> str:
    try:
        card = files.find("README.md")
    except InputError:  # the model itself has arrived, and that matters more
        return ""
    if card is None:
        return ""
    with card.open(encoding="utf-8-sig", errors="replace") as file:
        header = _HEADER.match(file.read(_MAX_CHARACTERS))
    names = [name.strip() for name in _LICENCE.findall(header[1] if header else "")]
    known = [name for name in names if name not in ("other", "unknown", "null")]
    return printable(shorten(", ".join(known), 100))
