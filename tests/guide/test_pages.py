"""Every chapter runs and prints what it shows, and both languages have the same code."""

import re
import shlex

import pytest
from guide.pages import CHAPTERS, GUIDE, read_blocks, run_chapter

ENGLISH = [GUIDE / "index.md", *CHAPTERS.values()]
each_page = pytest.mark.parametrize("page", ENGLISH, ids=lambda page: page.stem)


@pytest.mark.parametrize("number", CHAPTERS)
def test_the_code_prints_what_the_page_shows(number):
    run_chapter(number)


@each_page
def test_both_languages_have_the_same_code_outputs_and_commands(page):
    def read_code(page):  # a formula or a bare fence may have words in it
        return [block for block in read_blocks(page) if block[0] not in ("", "math")]

    assert read_code(page) == read_code(page.with_suffix(".zh-CN.md"))


@each_page
def test_both_languages_have_the_same_links(page):
    def read_links(page):  # without anchors, which differ as the headings do
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
        return re.findall(r"\]\(([^)#]*)", re.sub(r"\.(zh-CN|zh|en)(?=\.(md|svg))", "", prose))

    assert read_links(page) == read_links(page.with_suffix(".zh-CN.md"))


def test_the_commands_and_their_flags_exist(cli):
    blocks = [code for page in ENGLISH for kind, code in read_blocks(page) if kind == "sh"]
    helps = {}
    for line in "".join(blocks).splitlines():
        program, *words = shlex.split(line)
        assert program == "toushi", line
        assert not re.search(r"['|\\]", re.sub(r'".*?"', "", line)), f"not for Windows: {line}"
        command = tuple(words[:2] if words[0] == "train" else words[:1])
        if command not in helps:
            helps[command] = cli(*command, "--help")
        assert helps[command].code == 0, line
        flags = {word for word in words if word.startswith("--")} - {"--lang"}
        assert flags <= set(re.findall(r"--[\w-]+", helps[command].out)), line
