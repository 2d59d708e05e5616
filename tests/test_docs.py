"""The commands and the code in the docs run, at small budgets and on synthetic data."""

import json
import re
import shlex
from pathlib import Path

import docx
import pytest
from samples import grammar_pairs, write_pairs

import toushi
from toushi.data import datasets

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("docs/guide/*.md")]


def blocks(name):
    text = (ROOT / name).read_text("utf-8")
    return re.findall(r"^```(.*?)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.fixture
def offline(tmp_path, monkeypatch):
    def download(name, out):
        (out / name).mkdir(parents=True)
        return [write_pairs(out / name / "cmn.txt", [pair[::-1] for pair in grammar_pairs()[:300]])]

    monkeypatch.setattr(datasets, "download", download)
    monkeypatch.chdir(tmp_path)


def commands(name):
    lines = [line for _, code in blocks(name) for line in code.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("toushi ")]


def test_the_readmes_commands_run(cli, offline):
    for command in commands("README.md"):
        result = cli(*["--steps" if word == "--minutes" else word for word in command])
        assert result.code == 0 or (command[0], result.code) == ("doctor", 1), result.err


@pytest.mark.parametrize(
    "name",
    [
        *("README", "docs/homework", "docs/own-layers"),
        *("docs/tasks", "docs/translators", "docs/troubleshooting", "docs/windows"),
    ],
)
def test_the_chinese_page_has_the_same_commands_and_links(name):
    def links(page):  # without their anchors, since Chinese headings have others
        text = (ROOT / page).read_text("utf-8")
        return re.findall(r"\]\(([^)#]*)", re.sub(r"\.(zh-CN|zh|en)(?=\.(md|svg))", "", text))

    assert commands(f"{name}.md") == commands(f"{name}.zh-CN.md") != []
    assert links(f"{name}.md") == links(f"{name}.zh-CN.md")


def test_the_chinese_page_on_own_layers_has_the_same_code():
    assert blocks("docs/own-layers.md") == blocks("docs/own-layers.zh-CN.md")


def test_the_translators_commands_run(cli, offline):
    pairs = [pair[::-1] for pair in grammar_pairs()[:40]]
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="zh"><seg>{}</seg></tuv></tu>'
    for name, some in {"memory.tmx": pairs[:30], "last-job.tmx": pairs[30:]}.items():
        units = "".join(unit.format(*pair) for pair in some)
        Path(name).write_text(f'<tmx><header srclang="en"/><body>{units}</body></tmx>', "utf-8")
    for name, target in {"job.xlf": "", "reviewed.xlf": "<target>猫。</target>"}.items():
        body = f'<body><trans-unit id="1"><source>A cat.</source>{target}</trans-unit></body>'
        file = f'<file source-language="en" target-language="zh">{body}</file>'
        Path(name).write_text(f'<xliff version="1.2">{file}</xliff>', "utf-8")
    write_pairs(Path("terms.csv"), [("cat", "猫")])
    (manual := docx.Document()).add_paragraph("I have a cat.")
    manual.save("manual.docx")
    for command in commands("docs/translators.md")[:-1]:  # the last one serves for ever
        result = cli(*["--steps" if word == "--minutes" else word for word in command])
        assert result.code == 0 or (command[0], result.code) == ("doctor", 1), result.err
    assert "猫" in docx.Document("manual.zh.docx").paragraphs[0].text


def test_the_notebook_runs(cli, offline):
    cells = json.loads((ROOT / "examples/first_translator.ipynb").read_bytes())["cells"]
    names = {}
    for code in ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"):
        if code.startswith("!"):
            assert cli(*code.split()[1:]).code == 0
        else:
            exec(code.replace("minutes=", "steps="), names)
    assert isinstance(names["run"], toushi.Run)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (file or page.name)
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]


def test_the_manual_has_every_public_name():
    manual = (ROOT / "docs/python.md").read_text("utf-8")
    names = [*toushi.__all__, *toushi.nn.__all__]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", manual)] == []
