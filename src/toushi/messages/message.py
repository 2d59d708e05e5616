"""A message is data: a code and its values. It is put into words here, and nowhere else."""

from collections.abc import Callable
from numbers import Number
from typing import Any, Self

from toushi.messages.catalogue import translate
from toushi.messages.language import current_language


class Message(str):
    """A string of English that remembers its code and its values, so it can be translated later.

        Message("input-cut", "the input was cut to {limit:,} tokens", limit=256)

    The template is a literal, since the catalogue looks it up. A value may be another message.
    """

    code: str
    template: str
    values: dict[str, Any]

    def __new__(cls, code: str, template: str, /, **values: Any) -> Self:
        values = {name: _to_plain_value(value) for name, value in values.items()}
        message = super().__new__(cls, template.format_map(values))
        message.code = code
        message.template = template
        message.values = values
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str, str], dict[str, Any]]:
        return (self.code, self.template), self.values


def _to_plain_value(value: Any) -> Any:
    """Keep an exception as its message and a path as its text, so that a message can be pickled."""
    if isinstance(value, Exception) and isinstance(getattr(value, "message", None), Message):
        return value.message  # type: ignore[attr-defined]
    if isinstance(value, OSError) and value.strerror:
        return without_values("system", value.strerror)
    return value if isinstance(value, str | Number) else str(value)


def without_values(code: str, text: str) -> Message:
    """Return a message for a text that is no literal. Its code is shared with others like it."""
    return Message(code, text.replace("{", "{{").replace("}", "}}"))


def as_message(code: Any, template: str | None, values: dict[str, Any]) -> str:
    """Return the message of a code and a template. Without a template, `code` is the message."""
    return code if template is None else Message(code, template, **values)


def in_language(message: str, lang: str | None = None) -> str:
    """Put a message into words, by default in the current language.

    Plain text, as from a user's own task, stays as it is.
    """
    if not isinstance(message, Message):
        return message
    lang = lang or current_language()
    values = {name: in_language(value, lang) for name, value in message.values.items()}
    return translate(message.code, message.template, lang).format_map(values)


def code_of(message: str) -> str:
    """Return what all messages of one kind share. Plain text is a kind of its own."""
    return message.code if isinstance(message, Message) else message


def edit_values(message: Any, edit: Callable[[str], str]) -> Any:
    """Return the message with `edit` applied to each text among its values, or to plain text."""
    if isinstance(message, Message):
        values = {name: edit_values(value, edit) for name, value in message.values.items()}
        return Message(message.code, message.template, **values)
    return edit(message) if isinstance(message, str) else message
