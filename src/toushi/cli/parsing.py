"""Read a command line with argparse. Its errors are English alone, so they are worded here."""

import re
from argparse import ArgumentError, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from types import NoneType
from typing import Any, get_args

from toushi.cli.arguments import Argument
from toushi.config.options import KINDS, wrong_value_error
from toushi.config.settings import LANG
from toushi.errors import InputError, unknown
from toushi.messages import listed
from toushi.messages.names import help_text

HELP_FLAGS = ("-h", "--help")

_FLAG = re.compile(r"(?!-inf$)-+[^\W\d_]")
# argparse takes a text such as -5度 for a flag. So texts get this mark, which no shell can pass.
_TEXT_MARK = "\0"
_WORDS_OF_KIND: dict[Any, dict[str, Any]] = {
    bool: {"True": True, "False": False, "true": True, "false": False},
    NoneType: {"None": None},
}


def take_language(words: Sequence[str]) -> tuple[str | None, list[str]]:
    """Return the value of --lang, and the other words. It is needed before any other message."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--lang", nargs="?", const="", type=LANG.check_value)
    given, others = parser.parse_known_args(words)
    return given.lang, others


def parse_words(command: str, arguments: Sequence[Argument], words: list[str]) -> dict[str, Any]:
    """Return the value of each argument that is given, by its name."""
    given, extras = _parse(arguments, _mark_texts(words))
    for extra in extras:
        if not extra.startswith(_TEXT_MARK):
            flags = [name for x in arguments if not x.is_positional for name in x.spellings]
            raise _unknown_flag_error(command, extra.partition("=")[0], flags)
    if extras:
        raise InputError(
            "argument-left-over",
            "`toushi {command}` has no use for '{word}'. Put quotes around a text or a path that "
            "has spaces.",
            command=command,
            word=extras[0].removeprefix(_TEXT_MARK),
        )
    _recover_last_positional(arguments, given)
    values = {x.name: _read_value(x, getattr(given, x.name)) for x in arguments}
    if missing := [x for x in arguments if x.is_required and values[x.name] is None]:
        raise InputError(
            "arguments-missing",
            "`toushi {command}` needs {names}. See `toushi {command} --help`.",
            command=command,
            names=listed(argument.spellings[0] for argument in missing),
        )
    return {name: value for name, value in values.items() if value is not None}


def _mark_texts(words: list[str]) -> list[str]:
    end = [*words, "--"].index("--")
    marked = [word if _FLAG.match(word) else _TEXT_MARK + word for word in words[:end]]
    return marked + [_TEXT_MARK + word for word in words[end + 1 :]]


def _parse(arguments: Sequence[Argument], words: list[str]) -> tuple[Namespace, list[str]]:
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for argument in arguments:
        _add_argument(parser, argument)
    try:
        return parser.parse_known_intermixed_args(words)
    except ArgumentError as error:  # all else is checked later
        flag = str(error.argument_name).split("/")[0]
        raise InputError("switch-with-value", "{flag} takes no value.", flag=flag) from None


def _add_argument(parser: ArgumentParser, argument: Argument) -> None:
    is_several = argument.arity == "several"
    if argument.is_positional:
        parser.add_argument(argument.name, nargs="*" if is_several else "?")
        return
    flags = dict.fromkeys([argument.spellings[0], f"--{argument.name}"])  # --d-model, --d_model
    if argument.arity == "switch":
        action = BooleanOptionalAction if argument.is_option else "store_true"
        parser.add_argument(*flags, dest=argument.name, action=action, default=None)
    elif is_several:
        parser.add_argument(*flags, dest=argument.name, action="extend", nargs="*")
    else:  # if a value were required, newer Pythons would take the next flag for it
        parser.add_argument(*flags, dest=argument.name, action="append", nargs="?")


def _recover_last_positional(arguments: Sequence[Argument], given: Namespace) -> None:
    """In `--without HEAD HEAD INPUT`, the flag has taken the input too."""
    required = [x.name for x in arguments if x.is_positional and x.is_required]
    lists = [getattr(given, x.name) for x in arguments if x.arity == "several"]
    longest: list[str] = max(filter(None, lists), key=len, default=[])
    if required and getattr(given, required[-1]) is None and len(longest) > 1:
        setattr(given, required[-1], longest.pop())


def _read_value(argument: Argument, given: Any) -> Any:
    if argument.arity == "switch":
        return given
    if given in (None, []):
        return None
    given = given if isinstance(given, list) else [given]
    if None in given:
        raise InputError(
            "flag-without-value",
            "{flag} needs a value. If that starts with a dash, write {flag}=VALUE.",
            flag=argument.spellings[0],
        )
    words = [word.removeprefix(_TEXT_MARK) for word in given]
    values = [_convert(argument, word) for word in words]
    if argument.arity != "one":
        return values
    # Whoever types `--targets a --targets b` expects both to count.
    if argument.is_option and argument.kinds == (str,) and len(set(words)) > 1:
        raise InputError(
            "flag-repeated",
            "{flag} was given {count} times. Give it once.\n  {flag}: {help}",
            flag=argument.spellings[0],
            count=len(words),
            help=help_text(argument.help),
        )
    return values[-1]


def _convert(argument: Argument, word: str) -> Any:
    """Return the word as the first of the argument's types that it fits."""
    for kind in sorted(argument.kinds, key=lambda kind: kind is not NoneType):
        choices = _WORDS_OF_KIND.get(kind) or {choice: choice for choice in get_args(kind)}
        if word in choices:
            return choices[word]
        if not choices:
            with suppress(ValueError):
                return kind(word)
    first = argument.kinds[0]
    if first in KINDS:
        raise wrong_value_error(argument.name, KINDS[first], word)
    raise unknown(argument.spellings[0], word, get_args(first))


def _unknown_flag_error(command: str, name: str, flags: list[str]) -> InputError:
    if nearest := get_close_matches(name, flags, n=1, cutoff=0.7):
        return InputError(
            "misspelt-flag",
            "`toushi {command}` has no flag {flag}. Did you mean {nearest}?",
            command=command,
            flag=name,
            nearest=nearest[0],
        )
    return InputError(
        "unknown-flag",
        "`toushi {command}` has no flag {flag}. See `toushi {command} --help`. Write -- before "
        "an input that starts with a dash.",
        command=command,
        flag=name,
    )
