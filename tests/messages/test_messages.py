import logging
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from samples import TINY

import toushi
from toushi.messages import Message, counted, edit_values, in_language, listed, muted, warn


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
