import csv
import gzip
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toushi import InputError
from toushi.tasks.translate.reading.pairs import Pair, PairFiles

CLEAN = [("猫", "a cat"), ("狗", "a dog, barking")]


@pytest.fixture
def read(tmp_path):
    def read_files(files, columns=None):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [pair[:2] for pair in PairFiles([tmp_path / name for name in files], columns)]

    return read_files


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.tsv", "猫\ta cat\n狗\ta dog, barking", None),
        ("A.TSV.GZ", gzip.compress("猫\ta cat\n狗\ta dog, barking\n".encode(), mtime=0), None),
        ("joined.tsv", "\ufeffzh\ten\r\n猫\ta cat\r\n\ufeffzh\ten\n狗\ta dog, barking\n", None),
        ("a.tsv", "My list\n\nSource\tTarget\n\n猫\ta cat\n\t\n狗\ta dog, barking\n\n", None),
        ("a.tsv", "id\ttarget\tsource\n1\ta cat\t猫\n2\ta dog, barking\t狗\n", None),
        ("cmn.txt", "\ufeffa cat\t猫\tCC-BY\na dog, barking\t狗\tCC-BY\n", "2,1"),
        ("a.tsv", '"zh"\t"en"\n"猫"\t"a cat"\n"狗"\t"a dog, barking"\n', None),
        ("a.tsv", '"id"\t"zh"\t"en"\n1\t"猫"\t"a cat"\n2\t"狗"\t"a dog, barking"\n', None),
        ("a.tsv", "Key\tSource text\tTranslated text\na.b\t猫\ta cat\nc\t狗\ta dog, barking", None),
        ("a.tsv", "猫\ta cat\tCC-BY #1\n狗\ta dog, barking\tCC-BY #2\n", None),
        ("a.csv", '序号,中文术语,英文术语\n1,猫,a cat\n2,狗,"a dog, barking"\n', None),
        ("a.tsv", "Target term\tPOS\tSource term\na cat\tn\t猫\na dog, barking\tn\t狗", None),
        (
            "a.tsv",
            "中文\tEnglish\tSource\tReference\n猫\ta cat\tx\ty\n狗\ta dog, barking\tx\ty",
            None,
        ),
        ("a.csv", '猫,a cat\n狗,"a dog, barking"\n', None),
        ("a.csv", "Title;\nzh;en\n猫;a cat\n;\n狗;a dog, barking\n", None),
        ("a.csv", "sep=;\n猫;a cat\n狗;a dog, barking\n", None),
        ("a.csv", 'Back,Front\na cat,猫\n"a dog, barking",狗\n', "front,back"),
        ("a.jsonl", '{"q": "猫", "a": "a cat"}\n\n{"a": "a dog, barking", "q": "狗"}\n', None),
        ("a.jsonl", '["猫", "a cat"]\n["狗", "a dog, barking"]\n', None),
        (
            "a.jsonl",
            '{"id": 1, "translation": {"en": "a cat", "zh": "猫"}}\n'
            '{"id": 2, "translation": {"en": "a dog, barking", "zh": "狗"}}\n',
            "zh,en",
        ),
    ],
)
def test_files_as_people_save_them(read, name, content, columns):
    assert read({name: content}, columns) == CLEAN


def test_a_sentence_with_a_well_known_word_is_no_header(read):
    assert len(read({"a.tsv": "What is your name\t你叫什么\t0.9\na cat\t猫\t0.8\n"})) == 2


def test_a_header_is_announced(read, capsys):
    read({"a.tsv": "zh\ten\n猫\tcat\n"})
    assert "line 1 is a header" in capsys.readouterr().err


def test_only_lf_and_crlf_end_a_record(read):
    files = {"a.en": "red\rdoor\nc\u2028a\x85t\x0cs\n", "a.fr": "porte rouge\r\nchat\r\n\r\n"}
    assert read(files) == [("red\rdoor", "porte rouge"), ("c\u2028a\x85t\x0cs", "chat")]


def test_a_quote_is_text_in_a_tsv(read):
    assert read({"a.tsv": '"run\tcours\ncat\tchat\n'}) == [('"run', "cours"), ("cat", "chat")]


@pytest.mark.parametrize("above", [0, 300])
def test_a_spreadsheets_cell_with_line_breaks_is_one_cell(read, above):
    text = "a\tb\n" * above + '"Dear Sir,\nthank you"\t"先生：\n\n谢谢"\n"say ""hi"""\tc\n'
    pairs = read({"a.tsv": text})[above:]
    assert pairs == [("Dear Sir,\nthank you", "先生：\n\n谢谢"), ('say "hi"', "c")]


def test_a_quotation_that_runs_over_whole_rows_stays_text(read):
    assert read({"a.tsv": 'a\t"b\nc"\td\n"e"\tf\n'}) == [("a", '"b'), ('c"', "d"), ('"e"', "f")]


@pytest.mark.parametrize(("member", "kind"), [("xl/workbook.xml", ".xlsx"), ("a.tsv", "zip")])
def test_a_zipped_file_is_named_for_what_it_is(read, member, kind):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(member, "a\tb\n")
    with pytest.raises(InputError, match=rf"is a .*{kind}"):
        read({"a.bin": content.getvalue()})


def test_two_tables_are_not_aligned_sides(read):
    assert read({"a.tsv": "猫\ta cat\n", "b.csv": '狗,"a dog, barking"\n'}) == CLEAN


def test_a_few_bad_rows_are_skipped_and_reported(read, capsys):
    assert len(read({"a.tsv": "a\tb\n" * 20 + "lonely\n" + "c\t \n"})) == 20
    notice = capsys.readouterr().err
    assert "1 with too few columns (line 21)" in notice
    assert "1 with a blank side (line 22)" in notice


@pytest.mark.parametrize(
    ("files", "columns", "message"),
    [
        ({"a.en": "a\nb\nc\n", "a.fr": "x\ny\n"}, None, r"a\.en has 3 lines but .*a\.fr has 2"),
        ({"a.tsv": "a\tb\n你好\thi\n".encode("gbk")}, None, r"a\.tsv, line 2: .*UTF-8.*--encoding"),
        ({"a.tsv": "a\tb\n".encode("utf-16-le")}, None, "line 1: this is not UTF-8"),
        ({"a.tsv": "a\tb\rc\td\re\tf\r"}, None, "CR alone"),
        ({"a.tsv": "a\tb\n" * 5 + "c\n" * 5}, None, "5 of 10 rows, which is too many"),
        ({"a.tsv": "\n\n"}, None, "is empty"),
        ({"a.tsv": "a,b\nc,d\n"}, None, "line 1: found 1 column"),
        ({"a.tsv": "1\ta\tb\n2\tc\td\n"}, None, "--columns 2,3"),
        ({"a.tsv": "7\t你好\t12\tHello\n8\t猫\t13\tcat\n"}, None, "--columns 2,4"),
        ({"a.tsv": "你好\t12\tHello\n猫\t13\tcat\n"}, None, "--columns 1,3"),
        ({"a.csv": "menu.open,Open,打开\nBTN_OK,Fine,好\n"}, None, "keys.*--columns 2,3"),
        ({"a.csv": "open,Open,打开\nsave,Save,保存\n"}, None, "keys.*--columns 2,3"),
        ({"a.csv": "btn-save,Keep,保存\nQUIT,Quit now,退出\n"}, None, "keys.*--columns 2,3"),
        ({"a.csv": "Identifier,Original,Deutsch\nopen,Open it,Auf\n"}, None, "--columns 2,3"),
        ({"a.csv": "Wo,Alt,Neu\nmenu,Open,打开\nbar,Save,保存\n"}, None, "like a header"),
        ({"a.csv": "Context,Alt,Neu\nmenu,Open,Auf\n"}, None, "like a header"),
        ({"a.csv": "Datei,noun,file\nöffnen,verb,open\n"}, None, "notes.*--columns 1,3"),
        ({"a.csv": "你好,nǐ hǎo,hello\n狗,gǒu,dog\n"}, None, "notes.*--columns 1,3"),
        ({"a.csv": "".join(f"{x} go,{y},{x} geh\n" for x in "abc" for y in "xy")}, None, "1,3"),
        ({"a.csv": "Open it,In a menu,打开\nSave it,On a button,保存\n"}, None, "one script"),
        ({"a.mo": b"\xde\x12\x04\x95\0\0"}, None, "gettext catalogue"),
        ({"a.tsv": gzip.compress(b"a\tb\n", mtime=0)}, None, "End its name with .gz"),
        ({"a.tsv": "a\tb\n"}, "1,3", "no column 3"),
        ({"a.tsv": "front\tback\na\tb\n"}, "front,bak", "Did you mean 'back'"),
        ({"a.csv": 'a,b\n"c,d\ne,f\n'}, None, "line 2: not valid CSV"),
        ({"a.jsonl": '["a", "b"]\n["c"\n'}, None, "line 2: not valid JSON"),
        ({"a.tsv.gz": gzip.compress(b"a\tb\n" * 99)[:-9]}, None, "cannot be read"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, files, columns, message):
    with pytest.raises(InputError, match=message):
        read(files, columns)


CELLS = st.text('ab猫,;" \n', max_size=8).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_csv_that_python_writes_reads_back(tmp_path_factory, pairs, separator):
    text, path = io.StringIO(), tmp_path_factory.mktemp("csv") / "a.csv"
    csv.writer(text, delimiter=separator).writerows([("source", "target"), *pairs])
    path.write_bytes(text.getvalue().encode())
    assert [pair[:2] for pair in PairFiles([path])] == pairs


@given(st.lists(st.tuples(CELLS, CELLS), max_size=6))
def test_any_tsv_with_line_breaks_that_a_spreadsheet_writes_reads_back(tmp_path_factory, pairs):
    text, path = io.StringIO(), tmp_path_factory.mktemp("tsv") / "a.tsv"
    pairs = [*pairs, ("x\nx", "x")]
    csv.writer(text, "excel-tab").writerows([("source", "target"), *pairs])
    path.write_bytes(text.getvalue().encode())
    assert [pair[:2] for pair in PairFiles([path])] == pairs


def test_the_files_are_parsed_once_and_passes_do_not_disturb_each_other(tmp_path):
    expected = [Pair(f"源 {number}", f"target {number}", number + 1) for number in range(4500)]
    path = tmp_path / "pairs.tsv"
    path.write_text("".join(f"{x[0]}\t{x[1]}\n" for x in expected), encoding="utf-8")
    files = PairFiles([path])
    path.unlink()
    assert [*zip(files, files, strict=True)] == [*zip(expected, expected, strict=True)]


@pytest.mark.parametrize(
    ("names", "languages"),
    [
        (("train.de", "train.en"), ["de", "en"]),
        (("news.de-en.en", "news.de-en.de"), ["en", "de"]),
        (("English.txt", "zh_CN.txt"), ["en", "zh-cn"]),
        (("train.src", "train.tgt"), []),
        (("train.en", "train.out"), []),
        (("a.en", "b.en"), []),
    ],
)
def test_the_names_of_aligned_files_may_give_their_languages(tmp_path, names, languages):
    for name in names:
        (tmp_path / name).write_text(f"a line of {name}\n")
    assert PairFiles([tmp_path / name for name in names]).column_names == languages
