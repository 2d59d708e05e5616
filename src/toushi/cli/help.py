"""The text of --help, in the current language."""

import re
import shutil
from collections.abc import Mapping, Sequence

from rich.cells import cell_len

from toushi.cli.arguments import Argument
from toushi.console import pad
from toushi.messages import Message, in_language, join_sentences
from toushi.messages.names import help_text

MAX_WIDTH = 100
NAME_WIDTH = 26

# What stays on one line. Chinese may break between any characters, but not before a closing mark.
_UNBREAKABLE = re.compile(r"[（“]*(?:[\u4e00-\u9fff]|[^\s\u4e00-\u9fff（“]+)[，。；：、）”]*| +|.")


def format_overview(summaries: Mapping[str, str]) -> str:
    rows = [_format_row(name, help_text(text), 12) for name, text in summaries.items()]
    about = Message(
        "help-about", "A Transformer you can read, train on your own files, and see through."
    )
    advice = Message(
        "help-advice", "`toushi COMMAND --help` lists a command's flags. Start with: toushi demo"
    )
    usage = _format_usage(["COMMAND ... [--lang en|zh] | --version"])
    return "\n\n".join([usage, _wrap(about), "\n".join(rows), _wrap(advice)])


def format_help(
    command: str, description: Sequence[str], example: str, arguments: Sequence[Argument]
) -> str:
    shown = (x for x in arguments if x.is_positional or x.is_required)
    usage = [_spell(x) if x.is_required else f"[{_spell(x)}]" for x in shown]
    blocks = [
        _format_usage([command, *usage, "[--FLAG ...]"]),
        _wrap(join_sentences(map(help_text, description))),
        in_language(Message("help-example", "Example: {command}", command=example)),
    ]
    groups: dict[str, list[str]] = {}
    for argument in arguments:
        row = _format_row(_spell(argument), _describe(argument), NAME_WIDTH)
        groups.setdefault(in_language(_name_group(argument)), []).append(row)
    return "\n\n".join([*blocks, *("\n".join([title, *rows]) for title, rows in groups.items())])


def _format_usage(parts: Sequence[str]) -> str:
    return in_language(Message("help-usage", "usage: toushi {words}", words=" ".join(parts)))


def _spell(argument: Argument) -> str:
    names = ", ".join(argument.spellings)
    if argument.is_positional:
        return f"{names} ..." if argument.arity == "several" else names
    return f"{names} {argument.metavar}".rstrip()


def _name_group(argument: Argument) -> Message:
    if argument.is_positional:
        return Message("help-arguments", "arguments:")
    if not argument.group:
        return Message("help-flags", "flags:")
    return Message("help-group", "{group} flags:", group=help_text(argument.group))


def _describe(argument: Argument) -> Message:
    default = argument.default
    if default is True:
        default = Message("help-on", "on")
    elif default is False:
        default = Message("help-off", "off")
    hint = "" if default is None else Message("help-default", "(default: {value})", value=default)
    if argument.arity == "repeated":
        hint = Message("help-repeatable", "(repeatable)")
    return join_sentences([help_text(argument.help), hint])


def _format_row(name: str, text: str, indent: int) -> str:
    """Put the text beside the name, or under a long one."""
    start = f"  {name}"
    start = pad(start, indent) if cell_len(start) < indent else f"{start}\n{' ' * indent}"
    return (start + _wrap(text, indent)).rstrip()


def _wrap(message: str, indent: int = 0) -> str:
    """Break lines by their width on the screen, which `textwrap` does not know for Chinese."""
    width = max(min(shutil.get_terminal_size().columns - 1, MAX_WIDTH) - indent, 20)
    lines = [""]
    for part in _UNBREAKABLE.findall(in_language(message)):
        if lines[-1] and part.strip() and cell_len(lines[-1] + part) > width:
            lines.append("")
        lines[-1] += part
    return f"\n{' ' * indent}".join(line.rstrip() for line in lines)
