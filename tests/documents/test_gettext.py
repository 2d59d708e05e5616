import gettext
import io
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
    opened,
    shouted,
    through,
)

from toushi.documents.accounting import render_and_account
from toushi.tasks.translate.reading.bitexts.gettext import read_units

needs_msgfmt = pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")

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


@needs_msgfmt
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


ODD = r"""#note
msgid ""
msgstr "Content-Type: text/plain; charset=UTF-8\nLanguage: zh_CN\n"

domain "messages"
#:a.c:1   b.c:2
msgid   "\aDone"   msgstr "\a完成"

msgid "\033[1mbold\x1b[0m \
caf\303\251"
msgstr
  "\033[1m粗" "体\033[0m"

#, fuzzy
#~ msgid "old"
#~ msgstr "旧"

#| msgid "before"
msgid "\033[1mnew\033[0m \"one\"\n"
msgstr ""
"""


def compile_catalogue(content):
    command = ["msgfmt", "--use-fuzzy", "--check-format", "-o", "-", "-"]
    compiled = subprocess.run(command, input=content, capture_output=True, check=True).stdout
    return gettext.GNUTranslations(io.BytesIO(compiled))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_all_but_the_filled_entry_keeps_its_bytes(folder, end):
    document = opened(folder, "a.po", ODD.replace("\n", end))
    assert document.segments == [('<x1/>new<x2/> "one"\n', "line 19", "")]
    expected = ODD.replace("#|", "#, fuzzy\n#|").replace('r ""', r'r "\"一\"\033[1m新\033[0m\n"')
    account = render_and_account(document, ['"一"<x1/>新<x2/>'], "zh-cn")
    assert account == ((expected.replace("\n", end).encode(), [], []), [], [])


@needs_msgfmt
def test_escapes_mean_what_they_mean_to_msgfmt(folder):
    output = through(folder, "a.po", ODD)
    program = compile_catalogue(output)
    (folder / "b.po").write_bytes(output)
    pairs = [[*unit.texts.values()] for unit in read_units(folder / "b.po")]
    assert [program.gettext(source) for source, _ in pairs] == [target for _, target in pairs]
    assert pairs[2] == ['\033[1mnew\033[0m "one"\n', '\033[1mNEW\033[0m "ONE"\n']


def test_escaped_bytes_follow_the_file_into_utf8(folder):
    header = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=ISO-8859-1\\n"\n'
    output = through(folder, "a.po", header + r'msgid "tea\\351" msgstr "th\351\033"')
    assert output.decode().endswith(r'msgid "tea\\351" msgstr "thé\033"')


RUSSIAN = (
    "3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2"
)
ARABIC = "6; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5"
PLURAL = 'msgid ""\nmsgstr "{}\\n"\n\nmsgid "a file"\nmsgid_plural "%d files"\n'


@pytest.mark.parametrize(
    ("rule", "total", "singular", "plural"),
    [
        (RUSSIAN, 3, None, 2),
        (ARABIC, 6, 1, 4),
        ("2; plural=n>1", 2, 0, 1),
        ("2; plural=n==1", 2, 1, 0),
        ("2; plural=n/0", 2, 0, 1),
    ],
)
def test_only_a_form_for_one_alone_is_the_singular(folder, rule, total, singular, plural):
    start = PLURAL.format(f"Plural-Forms: nplurals={rule};")
    (entry,) = polib.pofile(through(folder, "a.po", start + 'msgstr[0] ""').decode())
    assert entry.msgstr_plural == {
        form: "A FILE" if form == singular else "%d FILES" for form in range(total)
    }
    (folder / "a.po").write_text(start + "".join(f'msgstr[{n}] "{n}"\n' for n in range(total)))
    learned = dict(unit.texts.values() for unit in read_units(folder / "a.po"))
    expected = {"a file": singular, "%d files": plural}
    assert learned == {source: str(form) for source, form in expected.items() if form is not None}


@needs_msgfmt
def test_a_template_gets_the_plural_forms_of_its_language_with_one_notice(folder, capsys):
    document = opened(folder, "a.pot", PLURAL.format("Language: ") + 'msgstr[0] ""')
    program = compile_catalogue(render_and_account(document, ["one", "many"], "ar")[0].content)
    assert [program.ngettext("a file", "", n) for n in (0, 1, 100)] == ["many", "one", "many"]
    assert capsys.readouterr().err.count("nplurals=6") == 1


def test_an_empty_form_beside_a_translated_one_is_listed(folder):
    document = opened(folder, "a.po", PLURAL.format("") + 'msgstr[0] "x"\nmsgstr[1] ""')
    assert [left[:2] for left in render_and_account(document, []).left] == [("line 4", "%d files")]


@pytest.mark.parametrize("translation", ["{名字}", "{name", "{name} {0}"])
def test_a_translation_must_have_the_fields_of_its_source(folder, translation):
    document = opened(folder, "a.po", '#, python-brace-format\nmsgid "Hi {name}"\nmsgstr ""')
    assert document.render([translation]).refused == ["line 2"]
    assert document.render(["{name}好"]).refused == []


def test_an_accelerator_keeps_its_letter(folder):
    words = {"Open": "打开", "Save As...": "另存为...", "Exit": "Schluß fix"}
    content = "".join(f'msgid "{x}"\nmsgstr ""\n\n' for x in ("_Open", "Save &As...", "E&xit"))
    filled = polib.pofile(through(folder, "a.po", content, words.get).decode())
    assert [entry.msgstr for entry in filled] == ["打开(_O)", "另存为(&A)...", "Schluß fi&x"]


@pytest.mark.parametrize(
    ("message", "segment"),
    [
        ("Pre_view", "Preview"),
        ("Show _hidden files", "Show hidden files"),
        ("_OK", "OK"),
        *((x, x) for x in ("Invalid max_size", "Call _exit()", "Set LC_ALL", "_GNU_SOURCE")),
    ],
)
def test_an_accelerator_may_be_on_any_letter_but_a_name_has_none(folder, message, segment):
    assert opened(folder, "a.po", f'msgid "{message}"\nmsgstr ""\n').segments[0].text == segment


@pytest.mark.parametrize("typed", ["打开(_O)", "打开(_D)", "Ö_ffnen"])
def test_an_accelerator_that_a_translator_has_typed_stays_the_only_one(folder, typed):
    filled = through(folder, "a.po", 'msgid "_Open"\nmsgstr ""\n', lambda _: typed)
    assert polib.pofile(filled.decode())[0].msgstr == typed


def test_a_translation_that_would_break_its_segment_is_named(folder):
    check_lost_markup_is_named(folder, "a.po", PO)


def test_bad_input_is_named_with_its_place(folder):
    check_refusal(folder, "a.po", 'msgid "a"\nmsgstr "b"\nwhat?', "line 3: not a valid gettext")
    check_refusal(folder, "a.po", 'msgid "a"\nmsgid "b"\nmsgstr ""', "line 2: .*and a msgstr")
    check_refusal(folder, "a.po", '\nmsgid "a"\n', "line 2: .*and a msgstr")
    check_refusal(folder, "a.po", 'msgid ""\nmsgstr "b', "line 2: .*a quote is open")
