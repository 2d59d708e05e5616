"""Run the commands with --lang zh on Chinese data, and look for English in all that they show."""

import json
import re
from functools import cache
from pathlib import Path

import lxml.html
import pytest
from samples import bar_pictures, grammar_pairs, write_pairs

from toushi.messages.catalogue import read_catalogue
from toushi.tasks import BUILT_IN

pytestmark = pytest.mark.slow

# These stay in English: flags, commands, and the names of codes, files and a model's parts.
NOT_PROSE = r"--[\w-]+( [a-z]+)?|`.*?`|toushi [a-z]+( [a-z-]+)?|\w*([-_./|][A-Za-z\d]+)+"
# So do the values of settings.
NAMES = {*BUILT_IN, "toushi", "cpu", "dropout", "muon", "linear", "rotary", "learned", "cross"}


def find_english(text):
    """An untrained model writes random letters, so only the words of messages count."""
    words = re.findall(
        r"(?<![A-Za-z<⟨])[A-Za-z][a-z]{2,}(?![A-Za-z\d])", re.sub(NOT_PROSE, "", text)
    )
    return {word.lower() for word in words} & list_english_words()


@cache
def list_english_words():
    text = " ".join(english for _, english in read_catalogue())
    return {*re.findall(r"\b[a-z]{3,}", text)} - NAMES


def read_prose(page):
    root = lxml.html.parse(page).getroot()
    for node in root.xpath(
        "//script | //style | //code | //dl[@class='settings'] | //*[@id='settings']"
    ):
        node.drop_tree()
    return " ".join(root.itertext())


def write_data(task):
    """Return the data's path, an input, and the task's flags."""
    texts = [chinese for chinese, _ in grammar_pairs()[:120]]
    if task == "forecast":
        rows = (f"{2000 + n // 12}年{n % 12 + 1}月,{n % 12 + n / 50}\n" for n in range(200))
        Path("销量.csv").write_text("月份,销量\n" + "".join(rows), "utf-8")
        return "销量.csv", "销量.csv", ["--horizon", 3]
    if task in ("image", "image-text"):
        paths = [path for path, _, _ in bar_pictures(Path("图片"), 60, seed=0)]
        paths = [path.rename(f"图片/{number}.png") for number, path in enumerate(paths)]
        rows = [(path, "横竖"[number % 2]) for number, path in enumerate(paths)]
        return write_pairs(Path("图片.tsv"), rows), paths[0], []
    if task == "chat":
        turns = ([{"role": x, "content": text} for x in ("user", "assistant")] for text in texts)
        lines = (json.dumps({"messages": messages}) + "\n" for messages in turns)
        Path("对话.jsonl").write_text("".join(lines))
        return "对话.jsonl", texts[0], []
    if task == "tag":
        words = ("".join(f"{x} {'B-代词' if x in '我你他' else 'O'}\n" for x in t) for t in texts)
        Path("标注.txt").write_text("\n".join(words), "utf-8")
        return "标注.txt", " ".join(texts[0]), []
    second = {"classify": lambda text: "长短"[len(text) < 9]}.get(task, lambda text: text[::-1])
    rows = [(text, second(text)) for text in texts]
    return write_pairs(Path("数据.txt" if task == "lm" else "数据.tsv"), rows), texts[0], []


@pytest.mark.parametrize("task", BUILT_IN)
def test_no_command_shows_english(cli, tmp_path, monkeypatch, task):
    monkeypatch.chdir(tmp_path)
    data, text, flags = write_data(task)
    short = ["--max-new-tokens", 3] if task in ("lm", "chat") else []
    commands = [
        ["train", task, data, "--out", "模型", "--steps", 2, "--d-model", 16, *flags],
        ["resume", "模型", "--steps", 3],
        ["evaluate", "模型", data],
        ["predict", "模型", text, *short],
        ["doctor", "模型"],
        ["inspect", "模型", text, "--output", "透视.html", *short],
        ["compare", "模型", "模型", data, "--output", "对比.html"],
    ]
    shown = []
    for command in commands:
        result = cli("--lang", "zh", *command)
        assert result.code in (0, 1), result.err
        shown += [result.out, result.err]
    shown += map(read_prose, ["模型/report.html", "透视.html", "对比.html"])
    lines = "\n".join(shown).replace(str(tmp_path), "").splitlines()
    assert {line: english for line in lines if (english := find_english(line))} == {}


def test_the_commands_without_a_run_show_no_english(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = [
        "lab",
        "lab scaling",
        "exercises 作业",
        "check 作业/homework.py",
        "export a --out b",
    ]
    results = [cli(*command.split(), "--lang", "zh") for command in commands]
    text = "".join(result.out + result.err for result in results)
    assert re.findall(r"\b[A-Za-z]+ [a-z]+ [a-z]+\b", re.sub(NOT_PROSE, "", text)) == []
