"""Write commands.md and python.md from the code. Run it with `make reference`."""

import ast
import inspect
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import get_args

import toushi
from toushi.cli.main import COMMANDS
from toushi.cli.parsing import describe_value, list_parameters
from toushi.config.options import flag
from toushi.config.settings import LANG
from toushi.tasks import BUILT_IN, options_for, saved

NOTE = "This page is generated from the code. To change it, edit the code and run `make reference`."


def build_pages():
    return {"commands.md": build_commands_page(), "python.md": build_python_page()}


def format_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(x.replace('|', r'&#124;') for x in line)} |" for line in lines)


# The commands


def build_commands_page():
    summaries = [[f"[{name}](#toushi-{name})", x.summary] for name, x in COMMANDS.items()]
    blocks = ["# Commands", NOTE, format_table(["Command", "What it does"], summaries)]
    for name, command in COMMANDS.items():
        description, _, example = inspect.getdoc(command.run).partition("\n\nExample: ")
        rows = [describe_parameter(parameter) for parameter in list_parameters(command.run)]
        rows += [describe_option(option) for option in [*command.options, LANG]]
        blocks += [f"## toushi {name}", description, f"```\n{example}\n```"]
        blocks.append(format_table(["Argument", "Value", "Default", "Meaning"], rows))
        if command.options_of_task:
            header = ["Flag of a task", "Value", "Default", "Meaning", "Tasks"]
            blocks.append(format_table(header, describe_task_options(command.options_of_task)))
    return "\n\n".join(blocks) + "\n"


def describe_parameter(parameter):
    kind, help = get_args(parameter.annotation)
    default = "required" if parameter.default is parameter.empty else str(parameter.default or "")
    if parameter.kind is not parameter.KEYWORD_ONLY:
        return [f"`{parameter.name.upper()}`", describe_value(kind), default, help]
    value = "" if kind is bool else describe_value(kind)
    return [f"`{flag(parameter.name)}`", value, default, help]


def describe_option(option):
    name = f"`{flag(option.name)}`"
    if option.is_switch:
        opposite = f"`{flag('no_' + option.name)}`"
        return [f"{name}, {opposite}", "", "on" if option.default else "off", option.help]
    default = "" if option.default is None else str(option.default)
    return [name, describe_value(option.kind), default, option.help]


def describe_task_options(command):
    """Return a row for each option, which ends with the tasks that take it."""
    tasks_by_row = defaultdict(list)
    for task in BUILT_IN:
        for option in options_for(task, command):
            if option is not LANG:
                tasks_by_row[tuple(describe_option(option))].append(task)
    return [
        [*row, "all" if len(tasks) == len(BUILT_IN) else ", ".join(tasks)]
        for row, tasks in tasks_by_row.items()
    ]


# Python


def build_python_page():
    blocks = ["# Python reference", f"{NOTE} [The manual](../python.md) has examples."]
    for module in (toushi, toushi.nn):
        blocks.append(f"## {module.__name__}")
        for name in sorted(module.__all__):
            value = getattr(module, name)
            if not inspect.ismodule(value):
                blocks += [f"### {module.__name__}.{name}", *describe_public_name(value)]
    return "\n\n".join(blocks) + "\n"


def describe_public_name(value):
    """Read the source, since it has the types as they were written, and the fields' comments."""
    if value is toushi.Saved:  # a type alias has no docstring, so its module's stands in
        return [format_code(["name: Saved[Value]"]), inspect.getdoc(saved)]
    source = textwrap.dedent(inspect.getsource(value))
    (node,) = ast.parse(source).body
    if isinstance(node, ast.FunctionDef):
        return [format_code([format_signature(node)]), get_docstring(node)]

    methods = [x for x in node.body if isinstance(x, ast.FunctionDef)]
    fields = [x for x in node.body if isinstance(x, ast.AnnAssign) and is_public(x.target.id)]
    bases = ", ".join(ast.unparse(base) for base in node.bases)
    lines = [f"class {node.name}({bases})" if bases else f"class {node.name}"]
    for field in fields:
        lines += source.splitlines()[field.lineno - 1 : field.end_lineno]
    lines += [f"    {format_signature(x)}" for x in methods if x.name == "__init__"]
    blocks = [format_code(lines), get_docstring(node)]
    for method in methods:
        if is_public(method.name):
            # What a module's `forward` does is in the docstring of its class.
            text = ast.get_docstring(method) if method.name == "forward" else get_docstring(method)
            item = f"`{format_signature(method)}`\n\n{text or ''}".strip()
            blocks.append("- " + textwrap.indent(item, "  ").lstrip())
    return blocks


def is_public(name):
    return not name.startswith("_") or name == "__call__"


def get_docstring(node):
    text = ast.get_docstring(node)
    if not text:
        raise ValueError(f"`{node.name}` is public, so it needs a docstring.")
    return text


def format_signature(function):
    result = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    if "property" in map(ast.unparse, function.decorator_list):
        return f"{function.name}{result}"
    return f"{function.name}({ast.unparse(function.args)}){result}"


def format_code(lines):
    return "\n".join(["```python", *lines, "```"])


if __name__ == "__main__":
    for name, text in build_pages().items():
        Path(__file__).with_name(name).write_text(text, "utf-8", newline="\n")
