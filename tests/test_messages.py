import ast
import logging
import pickle
import subprocess
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from string import Formatter

import polib
import pytest
from samples import TINY

import toushi
from toushi.inspection.words import read_english
from toushi.messages import Message, counted, edit_values, in_language, listed, muted, warn
from toushi.server.wording import read_page_words

SOURCE = Path(toushi.__file__).parent
TAKE_A_MESSAGE = {"Message", "InputError", "TrainingError", "say", "warn", "say_error"}


@cache
def message_calls():
    found = []
    for path in sorted(SOURCE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            name = getattr(getattr(node, "func", None), "id", "")
            if name in TAKE_A_MESSAGE and path.name not in ("message.py", "amounts.py", "names.py"):
                found.append((f"{path.relative_to(SOURCE)}:{node.lineno}", node))
    return found


def templates_by_code():
    templates = defaultdict(set)
    for _, call in message_calls():
        if len(call.args) == 2 and all(isinstance(x, ast.Constant) for x in call.args):
            templates[call.args[0].value].add(call.args[1].value)
    return templates


def fields_of(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def page_words():
    sections = read_english().items()
    words = {(f"{name}.{key}", text) for name, texts in sections for key, text in texts.items()}
    return words | {(f"server.{key}", text["en"]) for key, text in read_page_words().items()}


def catalogue():
    return polib.pofile(str(SOURCE / "messages/zh.po"), check_for_duplicates=True)


def test_each_message_has_a_literal_template_and_just_its_values():
    faults = []
    for place, call in message_calls():
        if len(call.args) == 2 and not place.startswith(str(Path("messages/lists.py"))):
            is_literal = all(isinstance(x, ast.Constant) for x in call.args)
            if not is_literal or fields_of(call.args[1].value) != {x.arg for x in call.keywords}:
                faults.append(place)
    assert faults == []


def test_a_code_has_one_template():
    assert {code: x for code, x in templates_by_code().items() if len(x) > 1} == {}


def test_the_catalogue_has_nothing_stale():
    messages = {(code, x) for code, some in templates_by_code().items() for x in some}
    entries = catalogue()
    translated = {
        (entry.msgctxt, entry.msgid)
        for entry in entries
        if entry.msgctxt not in ("count", "name", "help", "system")
    }
    assert translated - messages - page_words() == set()
    assert [x.msgctxt for x in entries if not fields_of(x.msgstr) <= fields_of(x.msgid)] == []


def test_the_catalogue_has_every_word_of_the_pages():
    translated = {(entry.msgctxt, entry.msgid) for entry in catalogue() if entry.msgstr}
    assert page_words() - translated == set()


def test_a_visitors_words_fit_the_message_that_they_replace():
    templates = templates_by_code()
    for key, texts in read_page_words().items():
        if key.startswith("visitor."):
            (template,) = templates[key.removeprefix("visitor.")]
            assert fields_of(texts["en"]) <= fields_of(template), key


def test_an_uploaded_table_is_refused_in_chinese_and_without_flags():
    readers = ("tasks/forecast/reading/", "tasks/forecast/inputs.py", "data/readers/workbooks.py")
    left_out_for_visitors = {"give-time-format", "name-column-step"}
    translated = {entry.msgctxt for entry in catalogue()}
    faults = []
    for place, call in message_calls():
        is_shown = call.func.id in ("Message", "InputError") and len(call.args) == 2
        if is_shown and Path(place).as_posix().startswith(readers):
            code, template = (x.value for x in call.args)
            is_fit = code in translated and "--" not in template
            if not is_fit and f"visitor.{code}" not in read_page_words():
                faults.append(code)
    assert set(faults) <= left_out_for_visitors


def test_a_message_is_english_and_keeps_its_data():
    message = Message(
        "example", "{path} has {rows}.", path=Path("a{b}.csv"), rows=counted(2000, "row")
    )
    for copy in (message, pickle.loads(pickle.dumps(toushi.InputError(message))).message):
        assert (copy, copy.code) == ("a{b}.csv has 2,000 rows.", "example")
        assert in_language(copy, "zh") == "a{b}.csv has 2,000 行."
    assert in_language(edit_values(message, str.upper), "zh") == "A{B}.CSV has 2,000 行."


def test_a_list_of_messages_is_translated_with_its_separators():
    items = listed([counted(2, "row"), "{x}", counted(1, "column")])
    assert (items, in_language(items, "zh")) == ("2 rows, {x}, 1 column", "2 行、{x}、1 列")


def test_plain_text_is_never_taken_for_a_template():
    assert in_language("2 rows {x}", "zh") == str(toushi.InputError("2 rows {x}")) == "2 rows {x}"


def test_a_record_has_the_code_and_the_values(caplog, capsys):
    warn("example", "100% of {name}", name="\x1b[2J")
    with muted():
        warn("unheard", "Not this.")
    (record,) = caplog.records
    assert (record.levelname, record.code, record.values) == (
        "WARNING",
        "example",
        {"name": "\x1b[2J"},
    )
    assert capsys.readouterr().err == "100% of \\x1b[2J\n"


@pytest.mark.parametrize(("level", "is_silent"), [("INFO", False), ("ERROR", True)])
def test_a_program_can_silence_training(pairs_file, tmp_path, capsys, caplog, level, is_silent):
    with caplog.at_level(getattr(logging, level), "toushi"):
        toushi.train("translate", pairs_file, out=tmp_path / "run", steps=1, **TINY).predict("cat")
    assert (capsys.readouterr() == ("", "")) == is_silent


@pytest.mark.parametrize(
    ("setup", "printed"),
    [
        ("pass", "hello\n"),
        ("logging.basicConfig()", "INFO:toushi:hello\n"),
        ("logging.getLogger('toushi').setLevel('ERROR')", ""),
    ],
)
def test_a_programs_own_logging_is_respected(setup, printed):
    program = f"import logging; {setup}; from toushi.messages import say; say('hello')"
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
        == printed
    )
