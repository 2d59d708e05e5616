"""Check what a saved file holds before it is used, so that any later error is a bug of ours."""

import json
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from toushi.messages import Message

Parsed = TypeVar("Parsed")

Count = Annotated[int, Meta(ge=0, le=10**18)]
Size = Annotated[int, Meta(ge=1, le=2**20)]
Positive = Annotated[float, Meta(gt=0, le=1e300)]
Share = Annotated[float, Meta(ge=0, le=1)]


class DamagedFile(ValueError):
    """A file does not hold what it should. Whoever opened it adds its name."""


def require(condition: object, cause: Message) -> None:
    if not condition:
        raise DamagedFile(cause)


def parse_json(content: bytes | str) -> Any:
    """Parse with Python's own parser, since only it reads the NaN and Infinity that it writes."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DamagedFile(error) from None


def convert(value: Any, kind: type[Parsed]) -> Parsed:
    try:
        return msgspec.convert(value, kind, str_keys=True)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, DamagedFile):  # from a `require` in `__post_init__`
            raise error.__cause__ from None
        raise DamagedFile(error) from None


def parse(content: bytes | str, kind: type[Parsed]) -> Parsed:
    return convert(parse_json(content), kind)
