import datetime

import openpyxl
import pytest

from toushi import InputError
from toushi.data.readers.rows import read_rows
from toushi.tasks.forecast.sheets import Sheet
from toushi.tasks.tag.conll import read_sentences
from toushi.tasks.translate.pairs import PairFiles


def workbook(path, rows):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data")  # after an empty one
    for row in rows:
        sheet.append(row)
    book.save(path)
    return path


def test_pairs_under_a_title_and_beside_an_empty_column(tmp_path):
    rows = [
        [],
        [None, "My pairs"],
        [None, "Target", "Source"],
        [None, "two\nlines", 12],
        [],
        [None, "a, b", "甲"],
    ]
    assert [*PairFiles([workbook(tmp_path / "a.XLSX", rows)])] == [
        ("12", "two\nlines", 4, ""),
        ("甲", "a, b", 6, ""),
    ]


def test_tagged_words(tmp_path):
    rows = [["word", "tag"], ["Oslo", "B-LOC"], [], ["rain", "O"]]
    assert read_sentences(workbook(tmp_path / "a.xlsx", rows), None) == [
        (["Oslo"], ["B-LOC"]),
        (["rain"], ["O"]),
    ]


def test_a_series(tmp_path):
    rows = [
        ["Sales"],
        ["day", "x"],
        [datetime.date(2021, 3, 4), 1.5],
        [datetime.date(2021, 3, 5), 2],
    ]
    (part,) = Sheet(workbook(tmp_path / "a.xlsx", rows)).parts()
    assert part.to_dict("index") == {
        3: {"day": "2021-03-04", "x": "1.5"},
        4: {"day": "2021-03-05", "x": "2"},
    }


def test_one_far_cell_does_not_fill_the_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="over 20,000,000 cells"):
        next(read_rows(tmp_path / "a.xlsx"))
