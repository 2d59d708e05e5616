"""`predict` with a table as its input or its output."""

import csv
import json
import shutil
from codecs import BOM_UTF8
from pathlib import Path

import openpyxl
import pytest
from samples import TINY, readings, write_pairs

import toushi
from toushi.api import predictor
from toushi.data.readers.input_tables import InputTable
from toushi.runs import table_outputs

RELEASED = Path(__file__).parents[1] / "released/format-3"
LABELS = {"good": "=A1", "dull": "a,b", "好看": '"好" 评'}
ROWS = [
    ["Order", "Review", "Change"],
    ["007", "good\ngood", "-5"],
    ["12", "", "@home"],
    ["123456789012345678", "dull", "<r>a & b</r>"],
    ["14", "好看", "1.50"],
]
ANSWERS = ["=A1", "", "a,b", '"好" 评']


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    rows = [(f"{word} {number}", label) for number in range(20) for word, label in LABELS.items()]
    data = write_pairs(folder / "a.tsv", rows)
    return toushi.train("classify", data, out=folder / "run", steps=5, **TINY)


@pytest.fixture
def reviews(tmp_path):
    with (tmp_path / "reviews.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(ROWS)
    return tmp_path / "reviews.csv"


def cells_of(path):
    assert path.read_bytes().startswith(BOM_UTF8)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, "excel" if path.suffix == ".csv" else "excel-tab"))


def test_each_row_gets_one_answer(cli, classifier, reviews):
    assert cli("predict", classifier.path, "--input", reviews).out.splitlines() == ANSWERS
    lines = cli("predict", classifier.path, "--input", reviews, "--json").out.splitlines()
    assert [json.loads(line)["output"] for line in lines] == ANSWERS


def test_a_text_file_stays_lines(cli, classifier, tmp_path):
    (lines := tmp_path / "a.txt").write_text("text\tgood\ndull\tdull\n")
    assert cli("predict", classifier.path, "--input", lines).out == "=A1\na,b\n"
    assert cli("predict", classifier.path, "--input", lines, "--columns", "good").out == "a,b\n"


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_the_rows_come_back_with_their_answers(cli, classifier, reviews, name):
    output = reviews.with_name(name)
    assert cli("predict", classifier.path, "--input", reviews, "--output", output).code == 0
    assert cells_of(output) == [
        ["Order", "Review", "Change", "prediction"],
        ["007", "good\ngood", "-5", "'=A1"],
        ["12", "", "'@home", ""],
        ["123456789012345678", "dull", "<r>a & b</r>", "a,b"],
        ["14", "好看", "1.50", '"好" 评'],
    ]


def test_a_workbook_has_text_as_text_and_can_be_answered_again(classifier, reviews):
    first, second = reviews.with_name("a.xlsx"), reviews.with_name("b.xlsx")
    classifier.predict_table(reviews, first)
    classifier.predict_table(first, second, columns=2)
    sheet = openpyxl.load_workbook(second).active
    assert list(sheet.values) == [
        ("Order", "Review", "Change", "prediction", "prediction_2"),
        ("007", "good\ngood", -5, "=A1", "=A1"),
        (12, None, "@home", None, None),
        ("123456789012345678", "dull", "<r>a & b</r>", "a,b", "a,b"),
        (14, "好看", "1.50", '"好" 评', '"好" 评'),
    ]
    assert sheet["E2"].data_type == "s"


def test_answers_to_lines_are_one_column(cli, classifier, tmp_path):
    cli("predict", classifier.path, *LABELS, "--output", tmp_path / "p.csv")
    assert cells_of(tmp_path / "p.csv") == [["'=A1"], ["a,b"], ['"好" 评']]


def test_a_table_is_read_in_its_encoding_and_written_in_utf8(cli, classifier, tmp_path):
    table, output = tmp_path / "a.csv", tmp_path / "b.csv"
    table.write_bytes("编号,评论\n1,好看\n".encode("gbk"))
    cli("predict", classifier.path, "--input", table, "--encoding", "gbk", "--output", output)
    assert cells_of(output) == [["编号", "评论", "prediction"], ["1", "好看", '"好" 评']]


def test_rows_are_read_one_batch_ahead_of_their_answers(classifier, tmp_path, monkeypatch):
    (table := tmp_path / "a.csv").write_text("text\n" + "good\n" * 50)
    read, leads = [], []

    def count_input(self, row):
        read.append(row)
        return row[0]

    monkeypatch.setattr(predictor, "INPUTS_AT_ONCE", 5)
    monkeypatch.setattr(InputTable, "input_of", count_input)
    monkeypatch.setattr(
        table_outputs, "_write_line", lambda *_: leads.append(len(read) - len(leads))
    )
    classifier.predict_table(table, tmp_path / "b.csv")
    assert (len(leads), max(leads)) == (51, 4)


def test_a_failure_leaves_the_input_and_the_old_output(cli, classifier, reviews, monkeypatch):
    predict = ["predict", classifier.path, "--input", reviews, "--output"]
    assert "also an input" in cli(*predict, reviews).err
    (output := reviews.with_name("out.xlsx")).write_text("before")
    monkeypatch.setattr(table_outputs, "MAX_SHEET_ROWS", 3)
    assert "End the name with .csv" in cli(*predict, output).err
    assert (output.read_text(), len([*reviews.parent.iterdir()])) == ("before", 2)


def test_a_translator_takes_its_own_language_and_keeps_a_row_on_one_line(cli, tmp_path):
    run = shutil.copytree(RELEASED / "translate", tmp_path / "run")
    (table := tmp_path / "a.csv").write_text(
        'A note.,"我有猫。\n他有狗。"\nMore.,他有狗。\n', "utf-8"
    )
    expected = toushi.load(run).predict(["我有猫。\n他有狗。", "他有狗。"])
    assert "\n" in expected[0]
    lines = cli("predict", run, "--input", table).out.splitlines()
    assert lines == [text.replace("\n", " ") for text in expected]
    cli("predict", run, "--input", table, "--output", tmp_path / "b.csv")
    assert [row[2] for row in cells_of(tmp_path / "b.csv")] == expected


def test_paths_stay_lines_and_a_forecast_opens_in_excel(cli, tmp_path):
    history, paths, output = (tmp_path / f"{name}.csv" for name in ("history", "paths", "out"))
    readings(100).rename(columns={"load": "负荷"}).to_csv(history, index=False)
    run = toushi.train("forecast", history, out=tmp_path / "run", steps=1, **TINY)
    paths.write_text(f"{history}\n")
    assert cli("predict", run.path, "--input", paths, "--output", output).code == 0
    printed = cli("predict", run.path, history).out.splitlines()
    assert cells_of(output) == list(csv.reader(printed))
    assert "负荷" in cells_of(output)[0]
    assert "are paths" in cli("predict", run.path, "--input", paths, "--columns", "1").err
