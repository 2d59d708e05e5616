import ast
import csv
import json
import sys
from pathlib import Path

import polib
import psutil
import pytest

import toushi
from toushi.exercises import checking, supervisor, worker
from toushi.exercises.grades import PIECES

SOURCE = Path(toushi.__file__).parent
PLAIN = (Path(__file__).parent / "solutions/plain.py").read_text("utf-8")
UNSCALED = PLAIN.replace(" / math.sqrt(query.size(-1))", "")
FIRST_PIECE = UNSCALED.partition("def causal_mask")[0]


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


@pytest.fixture
def in_this_process(monkeypatch):
    """Grades without a worker, which would take seconds to load torch."""

    def run_worker(path, grades, timeout, cancelled):
        return [*worker.grade_rest(path.absolute(), str(path), grades)][-1], ""

    monkeypatch.setattr(supervisor, "_run_worker", run_worker)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr("toushi.exercises.submissions.MAX_WORKERS", 1)
    for variable in ("LANGUAGE", "LC_ALL"):
        monkeypatch.setenv(variable, "en_US")


def test_the_skeletons_differ_only_in_their_words(tmp_path):
    def code_of(lang):
        tree = ast.parse(toushi.write_exercises(tmp_path / lang, lang=lang).read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = ""
        return tree

    english = code_of("en")
    assert ast.dump(english) == ast.dump(code_of("zh"))
    assert [x.name for x in english.body if getattr(x, "name", "") in PIECES] == list(PIECES)


def test_the_skeleton_follows_the_locale_and_never_replaces_work(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "zh_CN")
    path = tmp_path / "作业" / "homework.py"
    assert cli("exercises", path.parent).code == 0
    assert "第 1 题" in path.read_text("utf-8")
    path.write_text("mine")
    result = cli("exercises", path.parent)
    assert (result.code, path.read_text()) == (2, "mine")


def test_every_message_has_its_chinese():
    translated = {x.msgctxt for x in polib.pofile(str(SOURCE / "messages/zh.po")) if x.msgstr}
    files = [*SOURCE.glob("exercises/**/*.py"), SOURCE / "cli/homework.py"]
    texts = {
        node.value
        for file in files
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Constant) and str(node.value).startswith("homework-")
    }
    assert len(texts) > 100 and texts - translated == set()


def test_one_file_gets_hints_in_its_language_and_the_same_json(cli, tmp_path, in_this_process):
    path = write(tmp_path / "张三.py", FIRST_PIECE.replace("\n", "\r\n"), "utf-8-sig")
    result = cli("check", path, "--lang", "zh")
    assert result.code == 1
    assert "忘了缩放" in result.out and "通过 0 题" in result.out
    grades = json.loads(cli("check", path, "--json", "--lang", "zh").out)
    assert grades == toushi.check(path)
    assert list(grades) == list(PIECES)
    assert grades["attention"]["hint"].startswith("No scaling")
    assert grades["causal_mask"] == {
        "status": "missing",
        "hint": "The file does not define causal_mask.",
    }


@pytest.mark.parametrize(
    ("text", "encoding", "words"),
    [
        ("x = 1\nprint（x）", "utf-8", ["line 2", "English punctuation"]),
        ('"""作业"""', "gbk", ["Save the file as UTF-8"]),
        ("x = 1", "utf-16", ["Save the file as UTF-8"]),
    ],
)
def test_a_file_that_python_cannot_read_says_why(
    cli, tmp_path, in_this_process, text, encoding, words
):
    result = cli("check", write(tmp_path / "a.py", text, encoding))
    assert result.code == 1
    assert [result.out.count(x) for x in words] == [1] * len(words)


def test_code_that_tries_the_pieces_out_does_not_cost_their_grades(cli, tmp_path, in_this_process):
    main = 'if __name__ == "__main__":\n    raise SystemExit("the guard")\n'
    text = PLAIN.partition("class ")[0].replace("def causal", f"{main}import absent\ndef causal")
    result = cli("check", write(tmp_path / "a.py", text), "--json")
    assert "No module named 'absent'" in result.err
    assert json.loads(result.out)["layer_norm"]["status"] == "passed"


def test_a_files_own_training_is_not_run(tmp_path, in_this_process):
    training = "while True:\n    nn.Linear(1, 1)(torch.ones(1))\nraise OSError\n"
    text = PLAIN.partition("def split_heads")[0].replace("def causal", f"{training}def causal")
    assert toushi.check(write(tmp_path / "a.py", text))["causal_mask"]["status"] == "passed"


def test_a_class_gets_one_table(cli, tmp_path, in_this_process):
    folder = tmp_path / "三班"
    write(folder / "张三" / "homework.py", FIRST_PIECE)
    write(folder / "=李四.PY", PLAIN.partition("def split_heads")[0])
    for name in ["王五.ipynb", "__MACOSX/._a.py", "env/pyvenv.cfg", "env/lib/site.py"]:
        write(folder / name, "")
    result = cli("check", folder, "--output", tmp_path / "grades.csv")
    assert (result.code, "王五.ipynb" in result.err) == (0, True)
    assert [line.split()[:5] for line in result.out.splitlines()[1:4]] == [
        ["=李四.PY", "2", "ok", "ok", "-"],
        ["张三/homework.py", "0", "X", "-", "-"],
        [],
    ]
    with (tmp_path / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["file"], first["passed of 13"], first["notes"]) == ("'=李四.PY", "2", "")
    assert second["notes"].startswith("attention: No scaling")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent.py", "no such file"),
        ("a.ipynb", "not a .py file"),
        ("empty", "has no .py file"),
        ("a.py --output a.py", ".xlsx, .csv or .tsv"),
        ("a.py --timeout 0", "more than 0"),
    ],
)
def test_bad_arguments_are_refused_at_once(cli, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checking, "grade_file", None)
    for name in ["a.py", "a.ipynb", "empty/notes.md"]:
        write(tmp_path / name, "")
    result = cli("check", *arguments.split())
    assert (result.code, words in result.err) == (2, True)


@pytest.mark.slow
def test_a_finished_model_learns_to_translate(cli, tmp_path):
    result = cli("check", write(tmp_path / "homework.py", PLAIN), "--lang", "en")
    assert result.code == 0
    assert "13 of 13 pieces pass" in result.out
    assert "我有一只猫。  ->  I have a cat." in result.out
    assert int(result.out.split()[-3]) >= 95


ACCIDENTS = {
    "attention": "while True: pass",
    "causal_mask": "__import__('os')._exit(3)",
    "split_heads": "input('Press Enter')",
    "layer_norm": "raise SystemExit",
    "padding_mask": "hoard = [b'x' * 2**24 for _ in range(16)]; __import__('time').sleep(60)",
    "positional_encoding": "print('位置' * 10**4); open('saved.pt', 'w').close()",
}


@pytest.mark.slow
def test_an_accident_costs_only_its_own_piece_or_file(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(supervisor, "MAX_EXTRA_BYTES", 2**27)
    lines = PLAIN.splitlines()
    for node in ast.parse(PLAIN).body:
        if accident := ACCIDENTS.get(getattr(node, "name", "")):
            lines[node.lineno - 1] += f"\n    {accident}"
    files = [
        write(Path("班/张三.py"), "\n".join(lines)),
        write(Path("班/李四.py"), "while 1: pass"),
    ]
    before = set(psutil.Process().children(recursive=True))
    grades = toushi.check("班", timeout=2, lang="en")
    hints = [grade["hint"] for grade in grades["张三.py"].values()]
    causes = ["finish in 2 s", "exit status 3", "EOFError", "SystemExit", "GB of memory"]
    assert [cause in hint for cause, hint in zip(causes, hints, strict=False)] == [True] * 5
    assert [grade["status"] for grade in grades["张三.py"].values()][5:] == ["passed"] * 8
    assert all("cannot be loaded" in grade["hint"] for grade in grades["李四.py"].values())
    assert "位置" not in "".join(capfd.readouterr())
    assert {x for x in Path().rglob("*") if x.is_file()} == set(files)
    assert set(psutil.Process().children(recursive=True)) == before
