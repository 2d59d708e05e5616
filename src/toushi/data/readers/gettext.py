"""Open a gettext catalogue, in the encoding that its header names."""

import re
import struct
from pathlib import Path
from typing import Any

import polib

from toushi.data.readers.text import require_file
from toushi.errors import InputError

_UNCLOSED = re.compile(rb'^(?:msg\S+ +)?".*[^"\s][ \t\r]*$', re.M)


def read_catalogue(path: Path) -> Any:
    require_file(path)
    content = b"" if path.suffix.lower() == ".mo" else path.read_bytes()
    if unclosed := _UNCLOSED.search(content):  # the library would drop its last character
        number = content.count(b"\n", 0, unclosed.start()) + 1
        raise InputError(f"{path}, line {number}: not a valid gettext catalogue: a quote is open.")
    try:
        return (polib.mofile if path.suffix.lower() == ".mo" else polib.pofile)(str(path))
    except UnicodeError as error:
        raise InputError(
            f"{path} is not in {getattr(error, 'encoding', 'the encoding')}, as its header says or "
            "implies. Correct the charset in its Content-Type."
        ) from None
    except (OSError, ValueError, IndexError, struct.error) as error:
        line = re.search(r"\(line (\d+)\)(.*)", str(error))
        place, cause = (f", line {line[1]}", line[2]) if line else ("", f": {error}")
        raise InputError(f"{path}{place}: not a valid gettext catalogue{cause}.") from None


def plural_sources(entry: Any, forms: int) -> list[str]:
    """What each of a language's forms translates. Chinese has one, for any number."""
    return [entry.msgid if form == 0 and forms > 1 else entry.msgid_plural for form in range(forms)]
