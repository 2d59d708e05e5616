"""Which cells of a table are the inputs of `predict`."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toushi import InputError
from toushi.data.readers.input_tables import InputTable
from toushi.data.readers.sides import Side

TEXTS = ["a good film", "dull and long"]


@pytest.fixture
def read(tmp_path):
    def inputs_of(content, column=None, name="a.csv", **known):
        (tmp_path / name).write_bytes(content.format(*TEXTS).encode())
        table = InputTable(tmp_path / name, column, **known)
        return [table.input_of(row) for row in table.rows()]

    return inputs_of


@pytest.mark.parametrize(
    ("content", "keywords"),
    [
        ("review\n{}\n{}\n\n", {}),
        ("{}\n{}", {}),
        ("\ufeffid;Text\r\n1;{}\r\n\r\n2;{}\r\n", {}),
        ("Review\n\nid,text\n1,{}\n2,{}\n", {}),
        ("label,评论,source\nx,{},a shop\ny,{},a shop\n", {}),
        ("order,what they said\n71,{}\n72,{}\n", {}),
        ("71,{}\n72,{}\n", {}),
        ("{},question\n{},question\n", {}),
        ("{},good\n{},bad\n", {}),
        ("good,{}\nbad,{}\n", {"usual": "2"}),
        ("title,body\nA title,{}\nAnother,{}\n", {"usual": "Body"}),
        ("text,body\nA title,{}\nAnother,{}\n", {"column": "Body"}),
        ("text,body\nA title,{}\nAnother,{}\n", {"column": "2"}),
        ("id\ttext\n1\t{}\n2\t{}\n", {"name": "a.tsv"}),
        ('{{"id": 1, "text": "{}"}}\n{{"text": "{}"}}\n', {"name": "a.jsonl"}),
        ("好,{}\n差,{}\n", {"source": Side(scripts=frozenset({"LATIN"}))}),
        ("de,英文\ngut,{}\nlang,{}\n", {"source": Side(language="en-us")}),
    ],
)
def test_the_column_of_inputs_is_found(read, content, keywords):
    assert read(content, **keywords) == TEXTS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text\n{}\n\n{}\n"),
        ("a.csv", 'text\n{}\n""\n{}\n'),
        ("a.tsv", "text\n{}\n\n{}\n"),
        ("a.csv", "id,text\n1,{}\n2\n3,{}\n"),
        ("a.csv", "id,text\n1,{}\n,\n3,{}\n"),
        ("a.jsonl", '{{"text": "{}"}}\n{{"text": null}}\n{{"text": "{}"}}\n'),
    ],
)
def test_a_blank_cell_keeps_its_place(read, name, content):
    assert read(content, name=name) == [TEXTS[0], "", TEXTS[1]]


def test_one_column_is_not_cut_at_a_separator(read):
    texts = ["good; really", "dull, and long", "a | b"]
    assert read("\n".join(["review", *texts])) == texts


@pytest.mark.parametrize(
    ("content", "column", "message"),
    [
        ("id,title,body\n1,A title,{}\n2,Another,{}\n", None, "not clear.*--columns title"),
        ("good,{}\nbad,{}\n", None, "not clear"),
        ("so good, really\nit is dull, and long\n{}\n", None, r"name with \.txt"),
        ("id,text\n1,good, really\n", None, "line 2: found 3 cells"),
        ("id,text\n1,{}\n", "txet", "Did you mean 'text'"),
        ("id,text\n1,{}\n", "3", "no column 3"),
        ("id,text\n1,{}\n", "text,id", "only the column of the inputs"),
        ("\n", None, "is empty"),
    ],
)
def test_a_table_in_doubt_is_refused(read, content, column, message):
    with pytest.raises(InputError, match=message):
        read(content, column)


def test_a_whole_conversation_is_no_input(read):
    with pytest.raises(InputError, match="lists of objects"):
        read('{{"messages": [{{"role": "user", "content": "Hi"}}]}}', name="a.jsonl")


CELLS = st.text('ab猫,;" \n', max_size=8).map(str.strip)


@given(st.lists(st.tuples(CELLS, CELLS), max_size=6), st.sampled_from([1, 2]))
def test_every_row_that_python_writes_is_read_back(tmp_path_factory, pairs, width):
    rows = [list(pair[:width]) for pair in pairs]
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["text", "id"][:width], *rows])
    assert list(InputTable(path).rows()) == rows
