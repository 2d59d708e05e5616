"""What a program's message holds besides its words, and what a translation must do with it."""

from collections.abc import Container
from string import Formatter

import regex

from toushi.data.accelerators import add_to_translation, remove_accelerator

_PRINTF_FLAGS = ("c-format", "python-format", "awk-format", "javascript-format", "perl-format")
_DIRECTIVE = regex.compile(
    r"%(?:%|(?:\d+\$)?(?:\(\w+\))?[-+#0']*(?:\*(?:\d+\$)?|\d+)?(?:\.(?:\*(?:\d+\$)?|\d*))?"
    r"(?:<PRI\w+>|[hlLqjzt]*[A-Za-z]))"
)
# A terminal's colours, a bell and the like become tags. So does text that looks like such a tag.
CONTROLS = r"(?:\x1b\[[\d;?]*+[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f])++"
_TAG = regex.compile(r"<x\d+/>")
_PROTECTED = regex.compile(f"{CONTROLS}|{_TAG.pattern}")


def prepare_source(message: str) -> str:
    """Return the text to translate: without its accelerator, and with tags for control codes."""
    tags = iter(_name_controls(message))
    return _PROTECTED.sub(lambda _: next(tags), remove_accelerator(message))


def finish_translation(translation: str, message: str, flags: Container[str]) -> str | None:
    """Undo `prepare_source`. Return None if the translation would break its program."""
    if translation == prepare_source(message):
        return message
    controls = _name_controls(message)
    if sorted(_TAG.findall(translation)) != sorted(controls):
        return None
    text = add_to_translation(regex.sub(CONTROLS, "", translation), message)
    text = _match_line_ends(_TAG.sub(lambda tag: controls[tag[0]], text), message)
    if "python-brace-format" in flags and _find_fields(text) != _find_fields(message):
        return None
    if any(flag in flags for flag in _PRINTF_FLAGS):
        return _check_directives(text, message, can_number="python-format" not in flags)
    return text


def _name_controls(message: str) -> dict[str, str]:
    found = _PROTECTED.findall(remove_accelerator(message))
    return {f"<x{number}/>": code for number, code in enumerate(found, 1)}


def _match_line_ends(text: str, message: str) -> str:
    """msgfmt refuses a translation that differs from its source in a first or last line break."""
    start = message[: len(message) - len(message.lstrip("\n"))]
    return start + text.strip("\n") + message[len(message.rstrip("\n")) :]


def _find_fields(text: str) -> set[str] | None:
    """Return the fields that Python's `format` would fill, or None if it would fail."""
    try:
        return {name for _, name, _, _ in Formatter().parse(text) if name is not None}
    except ValueError:
        return None


def _check_directives(translation: str, message: str, can_number: bool) -> str | None:
    """Return the translation with each lone % doubled, or None if its directives do not fit."""
    if "%" not in _DIRECTIVE.sub("", message):
        translation = regex.sub(f"({_DIRECTIVE.pattern})|%", lambda x: x[1] or "%%", translation)
    expected = _find_directives(message)
    found = _find_directives(translation)
    if any("$" in directive or "(" in directive for directive in expected + found):
        # These are numbered or named, so they may come in any order.
        if not can_number and any("$" in directive for directive in found):
            return None
        expected = _sort_without_numbers(expected)
        found = _sort_without_numbers(found)
    return translation if found == expected else None


def _find_directives(text: str) -> list[str]:
    return [directive for directive in _DIRECTIVE.findall(text) if directive != "%%"]


def _sort_without_numbers(directives: list[str]) -> list[str]:
    return sorted(regex.sub(r"\d+\$", "", directive) for directive in directives)
