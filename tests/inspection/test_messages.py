import ast
import re
import tomllib
from pathlib import Path

import pytest

import toushi
from toushi.inspection.messages import in_language

SOURCE = Path(toushi.__file__).parent
CATALOGUE = tomllib.loads((SOURCE / "inspection/assets/messages.zh.toml").read_text("utf-8"))


def test_no_entry_has_been_left_behind_by_its_english():
    trees = (ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    written = "\n".join(node.value for node in nodes if isinstance(node.value, str))
    for english in CATALOGUE:
        # The code may choose a word or two itself.
        phrases = re.split(r"\{\}|\(s\)|[()]|higher|lower", english)
        missing = [x for x in phrases if " ".join(x.split()[2:-2]) not in written]
        assert missing == []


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
