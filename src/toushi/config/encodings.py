"""The names that --encoding takes."""

import codecs

from toushi.errors import InputError

# Python counts these as text encodings, but no file is saved in one.
_NOT_FOR_FILES = (
    "charmap",
    "idna",
    "punycode",
    "raw-unicode-escape",
    "undefined",
    "unicode-escape",
    "utf-7",
)


def is_text_encoding(name: str) -> bool:
    try:
        "a".encode(name)  # refuses a codec such as base64 or rot13, too
    except (LookupError, ValueError):
        return False
    return codecs.lookup(name).name not in _NOT_FOR_FILES


def require_text_encoding(name: str) -> None:
    if not is_text_encoding(name):
        raise InputError(
            "not-a-text-encoding",
            "--encoding {name!r} is not the name of a text encoding. The usual ones are utf-8, "
            "gbk, gb18030, big5, cp1252 and utf-16.",
            name=name,
        )
