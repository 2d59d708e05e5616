import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toushi import InputError
from toushi.data.readers.rows import read_rows
from toushi.data.readers.text import arriving_lines, read_lines

# The second byte of 東 in GBK is "|", and of 功 in Big5 "\". In UTF-16, 上 has the byte of LF.
WORDS = {
    "gbk": "東镕",
    "gb18030": "𠮷€",
    "big5": "許功蓋",
    "cp1252": "café “€”",
    "utf-16": "上\u2028𠮷",
    "utf-16-be": "上不",
}


@pytest.mark.parametrize("encoding", WORDS)
@pytest.mark.parametrize(("name", "mark"), [("a.csv", ","), ("a.txt", "\t"), ("a.csv.gz", ";")])
def test_a_table_is_read_in_the_encoding_that_is_named(tmp_path, encoding, name, mark):
    word = WORDS[encoding]
    content = f'{word}{mark}1\r\n\r\n"{word}\r\n{word}"{mark}2\r\n'.encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    rows = read_rows(tmp_path / name, encoding)
    assert [*rows] == [(1, [word, "1"]), (3, [f"{word}\n{word}", "2"])]


@given(st.sampled_from([*WORDS]), st.integers(1, 9))
def test_standard_input_is_the_same_however_its_bytes_arrive(encoding, size):
    class Trickle(io.BytesIO):
        def read1(self, _):
            return super().read1(size)

    lines = [WORDS[encoding], "", "a", WORDS[encoding]]
    stream = Trickle("\r\n".join(lines).encode(encoding))
    assert [line for some in arriving_lines(stream, "", encoding) for line in some] == lines


@pytest.mark.parametrize(
    ("encoding", "bad"),
    [
        ("utf-8", b"\xc3"),
        ("gbk", b"\x81"),
        ("gbk", b"\x81\nmore\n"),
        ("cp1252", b"\x81\n"),
        ("utf-16", b"\x00\xdc\n\x00"),
        ("utf-16", b"a"),
    ],
)
def test_bad_bytes_are_refused_with_their_line(tmp_path, encoding, bad):
    content = ("some text\n" * 20_000).encode(encoding) + bad
    (tmp_path / "a.txt").write_bytes(content)
    message = f"line 20001: this is not {encoding} text"
    with pytest.raises(InputError, match=message):
        [*read_lines(tmp_path / "a.txt", encoding)]
    with pytest.raises(InputError, match=message):
        [*arriving_lines(io.BytesIO(content), "standard input", encoding)]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_nothing_is_guessed_and_the_refusal_says_what_to_do(tmp_path, encoding):
    (tmp_path / "a.txt").write_text("你好\n", encoding)
    with pytest.raises(InputError, match=r'--encoding.*gbk.*big5.*cp1252.*utf-16.*"CSV UTF-8"'):
        [*read_lines(tmp_path / "a.txt")]


@pytest.mark.parametrize(
    ("saved_as", "named", "message"),
    [
        ("utf-8-sig", "cp1252", "byte-order mark of UTF-8"),
        ("utf-8", "utf-16", "starts with a byte-order mark"),
        ("utf-16", "cp1252", "line 1: this is not cp1252"),
    ],
)
def test_a_wrong_encoding_that_shows_is_refused(tmp_path, saved_as, named, message):
    (tmp_path / "a.txt").write_text("café\n", saved_as)
    with pytest.raises(InputError, match=message):
        [*read_lines(tmp_path / "a.txt", named)]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_the_limit_on_a_line_is_the_same_in_every_encoding(tmp_path, encoding):
    (tmp_path / "a.txt").write_text(f"{'猫' * 33}\n{'猫' * 34}\n", encoding, newline="")
    lines = read_lines(tmp_path / "a.txt", encoding, limit=100)
    assert next(lines) == "猫" * 33
    with pytest.raises(InputError, match="line 2: longer than the limit"):
        next(lines)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("start", ["BMW", "MZ", "ID3", "%!"])
def test_text_that_starts_like_a_binary_file_is_text(tmp_path, start, encoding):
    (tmp_path / "a.txt").write_text(f"{start} is a name", encoding)
    assert [*read_lines(tmp_path / "a.txt", encoding)] == [f"{start} is a name"]
