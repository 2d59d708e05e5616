import pytest

from toushi import InputError
from toushi.tasks.tag.conll import read_sentences


@pytest.fixture
def read(tmp_path):
    def read_file(name, text, columns=None):
        (tmp_path / name).write_bytes(text.encode())
        return [tuple(sentence) for sentence in read_sentences(tmp_path / name, columns)]

    return read_file


def test_a_hash_can_be_a_word(read):
    assert read("a.txt", "-DOCSTART- O\n\n#rain B-TOPIC\n# O\n") == [
        (["#rain", "#"], ["B-TOPIC", "O"])
    ]


def test_a_word_may_have_a_space(read):
    assert read("a.txt", "Học sinh\tN\nđi\tV\n\nHà Nội\tNp\n")[1] == (["Hà Nội"], ["Np"])


def test_conllu_ranges_and_empty_nodes_are_not_words(read):
    rows = [("1-2", "du", "_"), ("1", "de", "ADP"), ("2", "le", "DET"), ("2.1", "x", "X")]
    text = "# newpar\n# text = du\n" + "".join(
        f"{n}\t{w}\t_\t{t}\tx" + "\t_" * 5 + "\n" for n, w, t in rows
    )
    assert read("a.conllu", text) == [(["de", "le"], ["ADP", "DET"])]
    assert read("a.conllu", text, "form,xpos") == [(["de", "le"], ["x", "x"])]


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("a.txt", "a X\nb Y\n\nc X", None),
        ("a.txt", "\ufeff\r\na  N  X \r\nb N Y\r\n \r\n\r\nc N X\r\n", None),
        ("a.tsv", "My words\nTag\tWord\nX\ta\nY\tb\n\t\nX\tc\n", None),
        ("a.csv", "word;tag\na;X\nb;Y\n;\nc;X\n", None),
        ("a.csv", "Sentence #,Word,POS,Tag\nSentence: 1,a,N,X\n,b,N,Y\nSentence: 2,c,N,X\n", None),
        ("a.tsv", "word\tsent_id\ttag\na\t7\tX\nb\t7\tY\nc\t3\tX\n", None),
        ("a.tsv", "Word\tPOS\tTag\tSentence\na\tN\tX\t1\n\nb\tN\tY\t\nc\tN\tX\t2\n", None),
        ("a.txt", "a X 5\nb Y 5\nc X 1\n", None),
        ("a.tsv", "sentence_id\tword\ttag\n1\ta\tX\n1\tb\tY\n\n1\tc\tX\n", None),
        ("a.tsv", "word\tsent\ttag\na\tpos\tX\nb\tneg\tY\n\nc\tpos\tX\n", None),
        ("a.txt", "1 a X\n1 b Y\n2 c X\n", None),
        ("a.tsv", "s1\ta\tN\tX\n\tb\tN\tY\ns2\tc\tN\tX\n", "2,4"),
        ("a.tsv", '"a"\t"X"\n"b"\t"Y"\n\n"c"\t"X"\n', None),
        ("a.txt", '"word" "tag"\n"a" "X"\n"b" "Y"\n\n"c" "X"\n', None),
        ("a.iob2", "# sent_id = 1\n1\ta\tX\t-\n2\tb\tY\t-\n\n# text = c\n1\tc\tX\t-\n", "2,3"),
    ],
)
def test_column_files_as_people_save_them(read, name, text, columns):
    assert read(name, text, columns) == [(["a", "b"], ["X", "Y"]), (["c"], ["X"])]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("a X\nb Y\nc\n", None, "line 3: expected 2 columns"),
        ("1\ta\tX\t-\n2\tb\tY\t-\n", None, "--columns 2,3"),
        ("text\tlabel\nwhat a fine day\tgood\nit rains\tbad\n", None, "labelled texts"),
        ("good\twhat a fine day\nbad\tit rains\n", None, "labelled texts"),
        ("今天天气真好\t好\n又下雨了啊\t坏\n", None, "labelled texts"),
        ("a\nb\n", None, "one column"),
        ("a X\n", "1,5", "Unknown column '5'"),
    ],
)
def test_what_is_unclear_is_refused(read, text, columns, message):
    with pytest.raises(InputError, match=message):
        read("a.txt", text, columns)
