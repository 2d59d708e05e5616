"""Where a text comes from. A translation memory uses that to choose among its translations."""

from typing import NamedTuple, Self


class Context(NamedTuple):
    label: str = ""  # tells apart texts that are spelled alike, as PO's msgctxt does
    document: str = ""  # a fingerprint of the document's segments
    place: str = ""  # in that document


NO_CONTEXT = Context()


class TextInContext(str):
    """An input that knows its context. It is a string, so only the memory needs to know of it."""

    context: Context

    def __new__(cls, text: str, context: Context = NO_CONTEXT) -> Self:
        made = super().__new__(cls, text)
        made.context = context
        return made


def context_of(text: str) -> Context:
    return text.context if isinstance(text, TextInContext) else NO_CONTEXT
