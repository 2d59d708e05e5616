"""zh.po must have all that toushi says, and nothing else."""

import ast
import errno
import json
import os
import re
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from string import Formatter

import polib
import pytest

import toushi
from toushi.cli.main import COMMANDS
from toushi.inspection.words import read_english
from toushi.messages import counted, named
from toushi.messages.catalogue import read_catalogue
from toushi.messages.names import help_text
from toushi.server.wording import read_page_words
from toushi.tasks import BUILT_IN, options_for

SOURCE = Path(toushi.__file__).parent
TAKE_A_MESSAGE = {"Message", "InputError", "TrainingError", "say", "warn", "say_error"}
# These functions take a noun to count with, at this place among their arguments.
TAKE_A_NOUN = {"counted": 1, "Skips": 1, "notice_summaries": 2}


@cache
def list_nodes():
    """Return the nodes of the source that may hold a text, each with its place."""
    kinds = (ast.Call, ast.Constant, ast.Assign, ast.AnnAssign, ast.FunctionDef)
    return [
        (f"{name}:{node.lineno}", node)
        for name in sorted(path.relative_to(SOURCE).as_posix() for path in SOURCE.rglob("*.py"))
        for node in ast.walk(ast.parse((SOURCE / name).read_text("utf-8")))
        if isinstance(node, kinds)
    ]


def list_calls(*names):
    calls = ((place, node) for place, node in list_nodes() if isinstance(node, ast.Call))
    return [(place, call) for place, call in calls if getattr(call.func, "id", "") in names]


@cache
def list_messages():
    """Return the calls that have a code and a template."""
    return [(place, call) for place, call in list_calls(*TAKE_A_MESSAGE) if len(call.args) == 2]


def list_literals(node):
    """Return the literal texts that an expression may give, or be put together from."""
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.IfExp():
            parts = [node.body, node.orelse]
        case ast.BoolOp() | ast.JoinedStr():
            parts = node.values
        case ast.BinOp(op=ast.Add()):
            parts = [node.left, node.right]
        case ast.Call(func=ast.Attribute(attr="join" | "format")):
            parts = [node.func.value]
        case _:
            parts = []
    return [text for part in parts for text in list_literals(part)]


def list_templates():
    calls = (call for _, call in list_messages())
    pairs = (call.args for call in calls if all(isinstance(x, ast.Constant) for x in call.args))
    return {(code.value, template.value) for code, template in pairs}


def list_nouns():
    """Return the nouns that reach `counted`: at once, or as a `noun` or a task's `unit`."""
    given = [x.args[n] for f, n in TAKE_A_NOUN.items() for _, x in list_calls(f) if x.args[n:]]
    for place, node in list_nodes():
        names = ("noun", "unit") if place.startswith("tasks/") and "task.py" in place else ("noun",)
        match node:
            case ast.Call():
                given += [x.value for x in node.keywords if x.arg == "noun"]
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                given += [node.value] if name in names else []
            case ast.FunctionDef(args=arguments):
                defaults = zip(arguments.args[::-1], arguments.defaults[::-1], strict=False)
                given += [default for parameter, default in defaults if parameter.arg == "noun"]
    return {noun for node in given for noun in list_literals(node)}


def list_names():
    """Return the literals of `named`, and the scores and baselines of the released runs."""
    names = {name for _, call in list_calls("named") for name in list_literals(call.args[0])}
    for path in (Path(__file__).parent / "released").glob("format-*/*/summary.json"):
        summary = json.loads(path.read_bytes())
        names |= {*summary["metrics"], *summary["baselines"]}
    return names


def list_help():
    texts = set()
    for command in COMMANDS.values():
        kind = command.options_of_task
        texts |= {*command.description}
        for options in [options_for(task, kind) for task in BUILT_IN] if kind else [[]]:
            texts |= {text for x in command.list_arguments(options) for text in (x.help, x.group)}
    return texts - {""}


@cache
def list_needed_entries():
    messages = [counted(number, noun) for noun in list_nouns() for number in (1, 2)]
    messages += [*map(named, list_names()), *map(help_text, list_help())]
    sections = read_english().items()
    return {
        *list_templates(),
        *((message.code, message.template) for message in messages),
        *((f"{name}.{key}", text) for name, texts in sections for key, text in texts.items()),
        *((f"server.{key}", text["en"]) for key, text in read_page_words().items()),
    }


def fields_of(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def test_no_entry_stands_twice():
    assert len(polib.pofile(str(SOURCE / "messages/zh.po"))) == len(read_catalogue())


def test_the_catalogue_lacks_nothing():
    assert sorted(key for key in list_needed_entries() if not read_catalogue().get(key)) == []


def test_the_catalogue_has_nothing_stale():
    literals = {node.value for _, node in list_nodes() if isinstance(node, ast.Constant)}
    others = read_catalogue().keys() - list_needed_entries()
    others -= {("name", literal) for literal in literals}  # as the keys of a table of scores
    assert sorted(key for key in others if key[0] != "system") == []


@pytest.mark.skipif(sys.platform != "linux", reason="each system has its own words")
def test_the_systems_errors_are_in_its_own_words():
    listed = {english for code, english in read_catalogue() if code == "system"}
    assert listed <= {*map(os.strerror, errno.errorcode)}


def test_a_translation_has_the_fields_of_its_english():
    entries = read_catalogue().items()
    assert [key for key, chinese in entries if fields_of(chinese) != fields_of(key[1])] == []


def test_each_message_has_a_literal_template_and_just_its_values():
    faults = []
    for place, call in list_messages():
        if all(isinstance(x, ast.Constant) for x in call.args):
            if fields_of(call.args[1].value) != {x.arg for x in call.keywords}:
                faults.append(place)
        elif not place.startswith("messages/"):
            faults.append(place)
    assert faults == []


def test_no_value_is_an_english_literal():
    """It would stay English in a Chinese sentence. Flags, file names and Python may."""
    word = re.compile(r"(?<![-./\w])[A-Za-z][a-z]+(?![-./]?\w)")
    faults = [
        (place, text)
        for place, call in list_messages()
        for keyword in call.keywords
        for text in list_literals(keyword.value)
        if word.search(text) and text != "None"
    ]
    assert faults == []


def test_a_code_has_one_template():
    templates = defaultdict(list)
    for code, template in list_templates():
        templates[code].append(template)
    assert {code: x for code, x in templates.items() if len(x) > 1} == {}


def test_a_visitors_words_fit_the_message_that_they_replace():
    templates = dict(list_templates())
    for key, texts in read_page_words().items():
        if key.startswith("visitor."):
            assert fields_of(texts["en"]) <= fields_of(templates[key.removeprefix("visitor.")]), key


def test_an_uploaded_table_is_refused_without_flags():
    readers = ("tasks/forecast/reading/", "tasks/forecast/inputs.py", "data/readers/workbooks.py")
    left_out_for_visitors = {"give-time-format", "name-column-step"}
    faults = set()
    for place, call in list_messages():
        if call.func.id in ("Message", "InputError") and place.startswith(readers):
            code, template = (x.value for x in call.args)
            if "--" in template and f"visitor.{code}" not in read_page_words():
                faults.add(code)
    assert faults <= left_out_for_visitors
