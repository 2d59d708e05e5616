"""Read a command line.

argparse words its errors in English alone, and takes values such as -1e-3 and -5度 for flags.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from types import NoneType
from typing import Any, NamedTuple, get_args

from toushi.cli.arguments import Argument
from toushi.config.options import KINDS, wrong_value_error
from toushi.config.settings import LANG
from toushi.errors import InputError, unknown
from toushi.messages import listed
from toushi.messages.names import help_text

HELP_FLAGS = ("-h", "--help")

_FLAG = re.compile(r"(?!-inf$)-+[^\W\d_]")
_WORDS_OF_KIND: dict[Any, dict[str, Any]] = {
    bool: {"True": True, "False": False, "true": True, "false": False},
    NoneType: {"None": None},
}


class _Use(NamedTuple):
    """A flag, as it stands on the command line."""

    argument: Argument
    spelling: str
    words: list[str]


def take_language(words: Sequence[str]) -> tuple[str | None, list[str]]:
    """Return the value of --lang, and the other words. It is needed before any other message."""
    lang = None
    others = []
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if word == "--":
            others += [word, *remaining]
        elif name == "--lang":
            lang = LANG.check_value(value if equals else next(remaining, ""))
        else:
            others.append(word)
    return lang, others


def parse_words(command: str, arguments: Sequence[Argument], words: list[str]) -> dict[str, Any]:
    """Return the value of each argument that is given, by its name."""
    uses, loose_words = _split_words(command, arguments, words)
    positionals = [argument for argument in arguments if argument.is_positional]
    lacking = sum(argument.is_required for argument in positionals) - len(loose_words)
    if uses and uses[-1].argument.arity == "several" and 0 < lacking < len(uses[-1].words):
        loose_words += uses[-1].words[-lacking:]  # as INPUT in `--without HEAD HEAD INPUT`
        del uses[-1].words[-lacking:]
    values = _read_flags(uses) | _read_positionals(command, positionals, loose_words)
    if missing := [x for x in arguments if x.is_required and values.get(x.name) is None]:
        raise InputError(
            "arguments-missing",
            "`toushi {command}` needs {names}. See `toushi {command} --help`.",
            command=command,
            names=listed(argument.spellings[0] for argument in missing),
        )
    return {name: value for name, value in values.items() if value is not None}


def _split_words(
    command: str, arguments: Sequence[Argument], words: list[str]
) -> tuple[list[_Use], list[str]]:
    """Return the flags with their values, and the words that belong to no flag."""
    flags = {name: x for x in arguments if not x.is_positional for name in x.spellings}
    uses: list[_Use] = []
    loose_words: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            loose_words += remaining
        elif _FLAG.match(word):
            name, equals, value = word.partition("=")
            spelling = name.replace("_", "-")
            if spelling not in flags:
                raise _unknown_flag_error(command, name, [*flags])
            uses.append(_Use(flags[spelling], spelling, [value] if equals else []))
        elif uses and _takes_another_word(uses[-1]):
            uses[-1].words.append(word)
        else:
            loose_words.append(word)
    return uses, loose_words


def _takes_another_word(use: _Use) -> bool:
    arity = use.argument.arity
    return arity == "several" or (arity != "switch" and not use.words)


def _read_flags(uses: Sequence[_Use]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for argument, spelling, words in uses:
        if argument.arity == "switch" and words:
            raise InputError("switch-with-value", "{flag} takes no value.", flag=spelling)
        if argument.arity in ("one", "repeated") and not words:
            raise InputError(
                "flag-without-value",
                "{flag} needs a value. If that starts with a dash, write {flag}=VALUE.",
                flag=spelling,
            )
        given = [_convert(argument, word) for word in words]
        if argument.arity == "switch":
            values[argument.name] = spelling == argument.spellings[0]
        elif argument.arity == "one":
            _refuse_a_second_text(argument, uses)
            values[argument.name] = given[0]
        else:
            values[argument.name] = [*values.get(argument.name, []), *given]
    return values


def _read_positionals(
    command: str, positionals: Sequence[Argument], words: list[str]
) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for argument in positionals:
        if words and argument.arity == "several":
            values[argument.name] = [_convert(argument, word) for word in words]
            words = []
        elif words:
            values[argument.name] = _convert(argument, words[0])
            words = words[1:]
    if words:
        raise InputError(
            "argument-left-over",
            "`toushi {command}` has no use for '{word}'. Put quotes around a text or a path that "
            "has spaces.",
            command=command,
            word=words[0],
        )
    return values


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


def _refuse_a_second_text(argument: Argument, uses: Sequence[_Use]) -> None:
    """Whoever types `--targets a --targets b` expects both to count."""
    words = [word for use in uses if use.argument is argument for word in use.words]
    if argument.is_option and argument.kinds == (str,) and len(set(words)) > 1:
        raise InputError(
            "flag-repeated",
            "{flag} was given {count} times. Give it once.\n  {flag}: {help}",
            flag=argument.spellings[0],
            count=len(words),
            help=help_text(argument.help),
        )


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
