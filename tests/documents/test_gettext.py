import shutil
import subprocess

import polib
import pytest
from hypothesis import given
from mock_documents import (
    WORDS,
    check_interface,
    check_lost_markup_is_named,
    check_refusal,
    shouted,
    through,
)

PO = r"""# A comment
msgid ""
msgstr ""
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#: a.c:1
#, c-format
msgctxt "menu"
msgid "\nopen %s\n"
msgstr ""

msgid "finished"
msgstr "完成"

#, c-format
msgid "%d file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#~ msgid "old"
#~ msgstr ""
"""


def test_places_are_unique_and_rendering_is_repeatable(folder):
    check_interface(folder, "a.po", PO)


@pytest.mark.parametrize("translator", [str, shouted])
def test_a_catalogue_is_filled_and_marked_for_review(folder, translator):
    catalogue = polib.pofile(through(folder, "a.pot", PO, translator).decode())
    opened, finished, plural, obsolete = catalogue
    assert (opened.msgstr, opened.flags) == (translator("\nopen %s\n"), ["fuzzy", "c-format"])
    assert (opened.msgctxt, opened.occurrences) == ("menu", [("a.c", "1")])
    assert (finished.msgstr, finished.flags, obsolete.msgstr) == ("完成", [], "")
    assert plural.msgstr_plural == {0: translator("%d files")}
    assert catalogue.metadata["Language"] == "zh_CN"


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
@pytest.mark.parametrize("spoil", [lambda x: x.replace("e", "100%"), lambda x: x.replace("%", "")])
def test_msgfmt_accepts_it_whatever_the_model_writes(folder, spoil):
    output = through(folder, "a.po", PO, spoil)
    command = ["msgfmt", "-c", "--use-fuzzy", "-o", folder / "a.mo", "-"]
    assert subprocess.run(command, input=output, capture_output=True).returncode == 0


@given(WORDS)
def test_any_catalogue_gets_each_source_back_as_its_translation(folder, messages):
    catalogue = polib.POFile()
    catalogue.extend(polib.POEntry(msgid=message) for message in dict.fromkeys(messages))
    filled = polib.pofile(through(folder, "a.po", str(catalogue), str).decode())
    assert [(x.msgid, x.msgstr) for x in filled] == [(x.msgid, x.msgid) for x in catalogue]


def test_an_accelerator_keeps_its_letter(folder):
    words = {"Open": "打开", "Save As...": "另存为...", "Exit": "Schluß fix"}
    content = "".join(f'msgid "{x}"\nmsgstr ""\n\n' for x in ("_Open", "Save &As...", "E&xit"))
    filled = polib.pofile(through(folder, "a.po", content, words.get).decode())
    assert [entry.msgstr for entry in filled] == ["打开(_O)", "另存为(&A)...", "Schluß fi&x"]


def test_a_translation_that_would_break_its_segment_is_named(folder):
    check_lost_markup_is_named(folder, "a.po", PO)


def test_bad_input_is_named_with_its_place(folder):
    check_refusal(folder, "a.po", 'msgid "a"\nmsgstr "b"\nwhat?', "line 3: not a valid gettext")
    check_refusal(folder, "a.po", 'msgid ""\nmsgstr "b', "line 2: .*a quote is open")
