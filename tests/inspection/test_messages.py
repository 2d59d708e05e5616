import ast
import re
import tomllib
from pathlib import Path

import pytest

import toushi
from toushi.inspection.messages import in_language

SOURCE = Path(toushi.__file__).parent
CATALOGUE = tomllib.loads((SOURCE / "inspection/assets/messages.zh.toml").read_text("utf-8"))
# The code puts these words into a message as values.
INSERTED = (
    r"(?:input|output|prompt) tokens|target columns|sentences or parts|words|series"
    r"|higher|lower|above|below|over|line|column|not a known image format"
)


@pytest.fixture(scope="module")
def source_strings():
    trees = (ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return "\n".join(node.value for node in nodes if isinstance(node.value, str))


def missing_phrases(english, source_strings):
    parts = re.split(rf"\{{\}}|\(s\)|\b({INSERTED})\b", english)
    phrases = [part.strip(" .,:;()'") for part in parts if part]
    assert any(phrases)
    return [phrase for phrase in phrases if phrase not in source_strings]


def test_no_entry_has_been_left_behind_by_its_english(source_strings):
    missing = {english: missing_phrases(english, source_strings) for english in CATALOGUE}
    assert {english: phrases for english, phrases in missing.items() if phrases} == {}


def test_a_change_to_any_word_of_an_entry_is_noticed(source_strings):
    for english in CATALOGUE:
        for word in re.finditer(r"[A-Za-z]{2,}", english):
            changed = english[: word.start()] + "qzx" + english[word.end() :]
            assert missing_phrases(changed, source_strings)


@pytest.mark.parametrize("plural", ["", "s"])
def test_each_entry_finds_its_own_chinese(plural):
    for english, chinese in CATALOGUE.items():
        values = [f"<{number}>" for number in range(english.count("{}"))]
        message = english.replace("(s)", plural).format(*values)
        assert in_language(message, "zh") == chinese.format(*values)
        assert in_language(message, "en") == message


def test_chinese_pages_have_no_english_prose(translator, pairs_file, tmp_path, open_page):
    translator.inspect("This is not Chinese.", tmp_path / "page.html", lang="zh")
    toushi.train(
        "translate", pairs_file, out=tmp_path / "run", steps=25, lr=1e-9, lang="zh", preset="tiny"
    )
    for path in (tmp_path / "page.html", tmp_path / "run/report.html"):
        notices = open_page(path).locator(".notice:visible").all_inner_texts()
        assert notices
        assert not re.search(r"[a-z]+ [a-z]+ [a-z]+", " ".join(notices))
