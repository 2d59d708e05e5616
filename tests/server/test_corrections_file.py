"""The TMX file of corrections, against lxml and toushi's own reader."""

import codecs
import os

import pytest
from lxml import etree

import toushi
from toushi.server.corrections import file
from toushi.tasks.translate.reading.bitexts.tmx import read_units

LANGUAGES = ["zh", "en"]
AWKWARD = ("<g1>猫</g1> & ]]>\r\n</tu>\n", '</body></tmx>\t"é"\x85\u2028😀')
FOREIGN = """<?xml version="1.0" encoding="{encoding}"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="zh" creationtool="Other"><note>naïve</note></header>
  <body>
    <tu tuid="7"><prop type="client">A</prop><!-- </body> -->
      <tuv xml:lang="zh"><seg><![CDATA[<b>]]><ph x="1">&lt;br/></ph></seg></tuv>
      <tuv xml:lang="en"><seg>café</seg></tuv><tuv xml:lang="fr"><seg>chat</seg></tuv>
    </tu>
  </body>{end}"""


def read_pairs(path):
    return [tuple(unit.texts.values())[:2] for unit in read_units(path)]


@pytest.mark.parametrize("earlier", [[], [("狗", "dog")]])
def test_a_crash_at_any_byte_loses_only_the_unit_that_was_being_written(tmp_path, earlier):
    path = tmp_path / "c.tmx"
    file.prepare_file(path, "zh")
    for pair in earlier:
        file.append_unit(path, LANGUAGES, pair)
    before = path.read_bytes()
    file.append_unit(path, LANGUAGES, AWKWARD)
    after = path.read_bytes()
    assert read_pairs(path) == [*earlier, AWKWARD]
    for size in range(before.rindex(b"</body>"), len(after)):
        for zeros in (b"", b"\0" * 9):
            path.write_bytes(after[:size] + before[size:] + zeros)
            file.repair_end(path)
            assert path.read_bytes() == (after if size >= after.rindex(b"</body>") else before)


def test_a_unit_is_on_the_disk_when_the_call_returns(tmp_path, monkeypatch):
    path, synced = tmp_path / "c.tmx", []
    file.prepare_file(path, "zh")
    inode = path.stat().st_ino
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(read_pairs(path)))
    file.append_unit(path, LANGUAGES, ("狗", "dog"))
    assert (synced, path.stat().st_ino) == ([[("狗", "dog")]], inode)


@pytest.mark.parametrize(
    ("encoding", "end"),
    [
        ("UTF-8", "\r\n</tmx>\r\n\r\n"),
        ("UTF-8", "<!-- one --></tmx>\n<!-- two -->"),
        ("UTF-16", "</tmx>"),
        ("ISO-8859-1", "</tmx>\n"),
    ],
)
def test_another_tools_file_loses_nothing(tmp_path, encoding, end):
    path = tmp_path / "c.tmx"
    text = FOREIGN.format(encoding=encoding, end=end).replace("  </body>", "</body>")
    path.write_bytes(original := text.encode(encoding))
    file.append_unit(path, LANGUAGES, ("狗", "dog"))
    assert read_pairs(path) == [("<b><br/>", "café"), ("狗", "dog")]
    saved = path.read_text("utf-8")
    for part in ("tmx14.dtd", "naïve", 'tuid="7"', '"client">A<', "<!-- </body> -->", "chat"):
        assert part in saved
    assert saved.count("<!--") == text.count("<!--")
    if encoding == "UTF-8" and "<!--" not in end:
        assert path.read_bytes().startswith(original[: original.rindex(b"</body>")])


def test_a_body_that_is_empty_gets_an_end(tmp_path):
    path = tmp_path / "c.tmx"
    path.write_bytes(codecs.BOM_UTF8 + b'<tmx version="1.4"><header/><body/></tmx>')
    file.append_unit(path, LANGUAGES, ("狗", "dog"))
    assert etree.parse(path).xpath("/tmx/body/tu/tuv/seg/text()") == ["狗", "dog"]


@pytest.mark.parametrize("content", [b"<tmx>\n<body>\n<tu><tuv>", b"a\tb\n", b"<tmx>\n</tmx>\n"])
def test_other_damage_is_refused_and_left_as_it_is(tmp_path, content):
    path = tmp_path / "c.tmx"
    path.write_bytes(content)
    with pytest.raises(toushi.InputError, match=r"c\.tmx"):
        file.append_unit(path, LANGUAGES, ("狗", "dog"))
    assert path.read_bytes() == content
