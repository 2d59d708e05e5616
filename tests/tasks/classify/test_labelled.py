import json

import pytest
from samples import reviews, write_pairs

from toushi import InputError
from toushi.tasks.classify.grams import words_of
from toushi.tasks.classify.labelled import read_texts

ROWS = list(reviews(30, seed=0))


def read(path, known=()):
    return [row[:2] for row in read_texts([path], None, None, known)]


@pytest.mark.parametrize(
    ("name", "top", "line"),
    [
        ("a.csv", "\ufeffMy reviews;\r\n\r\nReview;Sentiment\r\n", "{0};{1}\r\n"),
        ("a.csv", "id,label,评论\n", "7,{1},{0}\n"),
        ("a.tsv", "", "{1}\t{0}\n"),
        ("a.csv", "v1,v2\n", "{1},{0}\n"),
        ("a.csv", "Kommentar,Klasse\n", '"{0}", {1}\n'),
        ("a.jsonl", "", '{{"intent": "{1}", "utterance": "{0}"}}\n'),
    ],
)
def test_a_table_as_people_save_it(tmp_path, name, top, line):
    (tmp_path / name).write_bytes((top + "".join(line.format(*row) for row in ROWS)).encode())
    assert read(tmp_path / name) == ROWS


def test_a_runs_labels_tell_the_columns_of_a_short_file(tmp_path):
    assert read(write_pairs(tmp_path / "a.tsv", [("Liked", "fine")]), ["liked"]) == [
        ("fine", "liked")
    ]


def test_a_folder_for_each_class(tmp_path, capsys):
    files = {
        "pos/1.txt": "fine\r\nfilm\n",
        "pos/.DS_Store": "x",
        "neg/20713": "差",
        "neg/2.TXT": " ",
    }
    for name, text in (files | {"neg/cover.png": "x"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    assert read(tmp_path) == [("差", "neg"), ("fine\nfilm", "pos")]
    assert "skipped 1 empty file" in capsys.readouterr().err
    (tmp_path / "neg/3.txt").write_bytes("差".encode("gb18030"))
    with pytest.raises(InputError, match=r"3\.txt, line 1: this is not UTF-8"):
        read(tmp_path)


def test_labels_that_differ_in_case_or_spacing_are_one(tmp_path, capsys):
    labels = ["Very good", "very  good", "Very good", "VERYGOOD", "bad"]
    path = write_pairs(tmp_path / "a.tsv", [("text", "label"), *zip("abcde", labels, strict=True)])
    assert [label for _, label in read(path)] == ["Very good"] * 4 + ["bad"]
    assert "'very  good', 'VERYGOOD' as 'Very good'" in capsys.readouterr().err


def test_words_in_any_script():
    assert words_of("我爱NLP2, हिन्दी don't 👨‍👩‍👧", 99) == [
        *"我爱",
        "NLP2",
        ",",
        "हिन्दी",
        "don",
        "'",
        "t",
        "👨‍👩‍👧",
    ]


def write_labels(path, labels):
    records = ({"text": f"text {n}", "label": label} for n, label in enumerate(labels))
    path.write_text("\n".join(map(json.dumps, records)), "utf-8")
    return path


@pytest.mark.parametrize(
    "labels",
    [
        ["billing,delivery", "delivery,billing"],
        ["账单、配送", "配送，账单"],
        ["billing", "delivery", "Billing; delivery"],
        [["billing"], ["billing", "delivery"]],
        ["other", '["billing", "delivery"]'],
        [[0, 1], [1, 0]],
    ],
)
def test_a_text_takes_one_label(tmp_path, labels):
    with pytest.raises(InputError, match="a text takes one label"):
        read(write_labels(tmp_path / "a.jsonl", labels))


@pytest.mark.parametrize(
    ("labels", "known"),
    [
        (["Food, drink", "Food", "[bug]", "[0, 10)"], []),
        (["1", "1,5", "5", "en/zh", "zh/en"], []),
        (["a,b", "b,a"], ["a,b", "b,a"]),
    ],
)
def test_a_label_may_hold_commas_and_brackets(tmp_path, labels, known):
    assert [label for _, label in read(write_labels(tmp_path / "a.jsonl", labels), known)] == labels


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize("is_list", [True, False])
def test_json_is_read_as_lines_or_as_one_list(tmp_path, name, is_list):
    objects = [{"label": label, "text": text} for text, label in ROWS]
    text = json.dumps(objects, indent=2) if is_list else "\n".join(map(json.dumps, objects))
    (tmp_path / name).write_text(text, "utf-8")
    assert read(tmp_path / name) == ROWS


@pytest.mark.parametrize("first", [{"text": "odd"}, {"text": "odd", "label": float("nan")}])
def test_a_first_object_without_its_label_is_only_skipped(tmp_path, capsys, first):
    objects = [first, *({"text": text, "label": label} for text, label in ROWS)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, objects)), "utf-8")
    assert read(tmp_path / "a.jsonl") == ROWS
    assert "1 with a blank side (line 1)" in capsys.readouterr().err


def test_a_whole_number_with_a_point_is_the_same_label(tmp_path):
    path = write_pairs(tmp_path / "a.tsv", [("fine", "1.0"), ("poor", "0.0"), ("fair", "0.5")])
    assert [label for _, label in read(path, ["0", "1"])] == ["1", "0", "0.5"]


def test_a_formulas_error_is_no_label(tmp_path, capsys):
    assert read(write_pairs(tmp_path / "a.tsv", [*ROWS, ("odd", "#N/A")])) == ROWS
    assert "1 with a spreadsheet's error" in capsys.readouterr().err
