"""Split the value of a flag that lists several things, such as --columns."""

import re

# A Chinese keyboard types the full-width comma. A comma in brackets is part of a name.
_COMMA = re.compile(r"[,，](?![^(（]{0,100}[)）])")


def split_at_commas(text: str) -> list[str]:
    return [part.strip() for part in _COMMA.split(text)]
