"""Write commands.md and python.md from the code. Run it with `make reference`."""

import ast
import inspect
import textwrap
from collections import defaultdict
from pathlib import Path

import toushi
from toushi.cli.arguments import Argument
from toushi.cli.main import COMMANDS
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
    summaries = [[f"[{name}](#toushi-{name})", x.description[0]] for name, x in COMMANDS.items()]
    blocks = ["# Commands", NOTE, format_table(["Command", "What it does"], summaries)]
    for name, command in COMMANDS.items():
        rows = [describe_argument(argument) for argument in command.list_arguments()]
        description = " ".join(command.description)
        blocks += [f"## toushi {name}", description, f"```\n{command.example}\n```"]
        blocks.append(format_table(["Argument", "Value", "Default", "Meaning"], rows))
        if command.options_of_task:
            header = ["Flag of a task", "Value", "Default", "Meaning", "Tasks"]
            blocks.append(format_table(header, describe_task_options(command.options_of_task)))
    return "\n\n".join(blocks) + "\n"


def describe_argument(argument):
    default = "" if argument.default is None else str(argument.default)
    default = (
        "required" if argument.is_required else {"True": "on", "False": "off"}.get(default, default)
    )
    default = "repeatable" if argument.arity == "repeated" else default
    names = ", ".join(f"`{name}`" for name in argument.spellings)
    return [names, argument.metavar, default, argument.help]


def describe_task_options(command):
    """Return a row for each option, which ends with the tasks that take it."""
    tasks_by_row = defaultdict(list)
    for task in BUILT_IN:
        for option in options_for(task, command):
            if option is not LANG:
                tasks_by_row[tuple(describe_argument(Argument.from_option(option)))].append(task)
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
