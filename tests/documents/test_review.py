"""Translate, correct the sheet, and translate again."""

import csv
import io
import json
import re
from pathlib import Path

import docx
import openpyxl
import polib
import pytest
import xlwt

import toushi
from toushi.documents import open_document
from toushi.documents.translations import (
    add_contexts,
    render_translations,
    translate_segments,
)
from toushi.tasks.translate.reading.pairs import PairFiles

CAT = "我有一只猫。"
SRT = f"1\n00:00:01,000 --> 00:00:02,000\n{CAT}\n\n2\n00:00:03,000 --> 00:00:04,000\n{CAT}\n\n"
SRT += "3\n00:00:05,000 --> 00:00:06,000\n我爱吃<i>苹果</i>。\n"
SOURCES = [CAT, CAT, '我爱吃<g id="7">苹果</g>。']
UNITS = "".join(
    f'<trans-unit id="{n}"><source>{text}</source></trans-unit>' for n, text in enumerate(SOURCES)
)
SEGMENTS = "".join(f"<segment><source>{text}</source></segment>" for text in SOURCES)
SEGMENTS = SEGMENTS.replace("<g ", "<pc ").replace("</g>", "</pc>")


def word_file():
    document = docx.Document()
    document.add_paragraph(CAT)
    document.add_table(1, 1).cell(0, 0).text = CAT
    paragraph = document.add_paragraph("我爱吃")
    paragraph.add_run("苹果").bold = True
    paragraph.add_run("。")
    document.save(file := io.BytesIO())
    return file.getvalue()


# Each has one source twice, and then a segment with markup. Beside it is that one's correction.
DOCUMENTS = {
    "a.txt": (f"{CAT}\n{CAT}\n我爱吃苹果。\n", "Pears, not apples."),
    "a.md": (f"| {CAT} | {CAT} |\n|-|-|\n\n我爱吃[苹果](a.html)。\n", "[Pears](a.html), not"),
    "a.html": (f"<p>{CAT}<p>{CAT}<p>我爱吃<b>苹果</b>。", "<b>Pears</b>, not"),
    "a.srt": (SRT, "<i>Pears</i>, not"),
    "a.vtt": ("WEBVTT\n\n" + SRT.replace(",", "."), "<i>Pears</i>, not"),
    "a.po": (
        f'msgid "{CAT}"\nmsgstr ""\n\nmsgctxt "pet"\nmsgid "{CAT}"\nmsgstr ""\n\n'
        'msgid "我爱吃<b>苹果</b>。\\n"\nmsgstr ""\n',
        "<b>Pears</b>, not apples.\\n",
    ),
    "a.xlf": (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        f'<file source-language="zh"><body>{UNITS}</body></file></xliff>',
        '<g id="7">Pears</g>, not',
    ),
    "a.xliff": (
        '<xliff version="2.0" srcLang="zh" xmlns="urn:oasis:names:tc:xliff:document:2.0">'
        f'<file id="f"><unit id="u">{SEGMENTS}</unit></file></xliff>',
        '<pc id="7">Pears</pc>, not',
    ),
    "a.docx": (None, "[Pears], not"),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_sheet(path="r.xlsx"):
    names, *rows = openpyxl.load_workbook(path).active.values
    return [dict(zip(names, row, strict=True)) for row in rows]


def edit_sheet(*edits, path="r.xlsx"):
    """Each edit gives the new cells of one row, by the names of their columns."""
    book = openpyxl.load_workbook(path)
    names = [cell.value for cell in book.active[1]]
    for row, cells in enumerate(edits, 2):
        for name, value in cells.items():
            book.active.cell(row, names.index(name) + 1).value = value
    book.save(path)


def read_visibly(path):
    if path.suffix != ".docx":
        return path.read_text("utf-8")
    document = docx.Document(path)
    paragraphs = [document.paragraphs[0], *document.tables[0].cell(0, 0).paragraphs]
    runs = (run for paragraph in [*paragraphs, document.paragraphs[1]] for run in paragraph.runs)
    return "".join(f"[{run.text}]" if run.bold else run.text for run in runs)


@pytest.fixture
def drafted(translator):
    Path("a.md").write_bytes(f"{CAT}\n\n{CAT}\n\n我爱吃**苹果**。\n\n我有一只狗。\n".encode())
    return translator.translate("a.md", "b.md", review="r.xlsx")


def translate_again(translator, memory="r.xlsx", **options):
    return translator.translate("a.md", "b.md", memory=memory, **options)["translations"]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_every_correction_is_in_the_document(translator, name):
    content, expected = DOCUMENTS[name]
    Path(name).write_bytes(content.encode() if content else word_file())
    output = Path("out") / name
    translator.translate(name, output, review="r.xlsx")
    opening, closing = re.findall("<[^>]+>", read_sheet()[2]["source"]) or ("", "")
    outputs = "One moggy.", "Another puss.", f"{opening}Pears{closing}, not apples."
    edit_sheet(*({"output": text} for text in outputs))

    summary = translator.translate(name, output, memory="r.xlsx")
    assert [(x["origin"], x["notices"]) for x in summary["translations"]] == [("review", [])] * 3
    pattern = ".*".join(map(re.escape, [*outputs[:2], expected]))
    assert re.search(pattern, read_visibly(output), re.S)


def test_a_reviewed_message_is_not_fuzzy_so_its_program_uses_it(translator):
    messages = "".join(f'msgid "{text}"\nmsgstr ""\n\n' for text in (CAT, "我有一只狗。"))
    plural = 'msgid "猫"\nmsgid_plural "很多猫"\nmsgstr[0] ""\n'
    header = 'msgid ""\nmsgstr "Language: id\\n"\n\n'  # which has one form
    Path("a.po").write_text(header + messages + plural, "utf-8")
    translator.translate("a.po", "b.po", review="r.xlsx")
    edit_sheet({"output": "Kucing."}, {}, {"output": "kucing"}, {"output": "banyak kucing"})
    singular = translator.translate("a.po", "b.po", memory="r.xlsx")["translations"][2]
    assert [entry.fuzzy for entry in polib.pofile("b.po")] == [False, True, False]
    assert [notice.code for notice in singular["notices"]] == ["no-singular-form"]


def test_json_and_the_sheet_give_every_segment(cli, translator, drafted):
    result = cli("translate", translator.path, "a.md", "--output", "b.md", "--json")
    summary = json.loads(result.out)
    assert summary == drafted
    released = {"segments", "from_memory", "already_translated", "left_untranslated"}
    assert {*summary} > released | {"least_confident"}
    keys = "place", "source", "output", "origin", "confidence"
    printed = [[entry[key] for key in keys] for entry in summary["translations"]]
    assert printed == [[row[key] for key in keys] for row in read_sheet()]
    assert printed[1][:4] == ["line 3", CAT, "I have a cat.", "model"]
    assert summary["segments"] == len(printed) == 4


def test_only_rows_that_were_edited_or_approved_are_used(translator, drafted, capsys):
    edit_sheet({"output": "One moggy."}, {"approved": "no"}, {"approved": "?"}, {"approved": "是"})
    again = translate_again(translator, review="next.xlsx")
    assert [x["origin"] for x in again] == ["review", "model", "model", "review"]
    assert again[1]["output"] == "I have a cat."
    assert "neither yes nor no, so it is not used. The lines: 4." in capsys.readouterr().err
    pairs = [(CAT, "One moggy."), ("我有一只狗。", "I have a dog.")]
    for sheet in ("r.xlsx", "next.xlsx"):
        assert [pair[:2] for pair in PairFiles([Path(sheet)])] == pairs
    assert translator.predict(CAT, memory="r.xlsx") == ["One moggy."]


def test_a_sheet_is_training_data(translator, drafted, pairs_file):
    with pytest.raises(toushi.InputError, match="no row that was edited or approved"):
        toushi.train("translate", "r.xlsx", out="run", steps=1)
    edit_sheet({"output": "One moggy."})
    assert PairFiles([Path("r.xlsx"), pairs_file], "1,2").counts == [1, 200]
    assert translator.evaluate("r.xlsx")["count"] == 1


def save_as_csv(rows, separator=",", encoding="utf-8-sig"):
    with Path("s.csv").open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return "s.csv"


def save_as_xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet1")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell)
    book.save("s.xls")
    return "s.xls"


SAVINGS = {
    "as CSV": save_as_csv,
    "with semicolons": lambda rows: save_as_csv(rows, ";", "utf-8"),
    "by another program": save_as_xls,
    "sorted": lambda rows: save_as_csv([rows[0], *rows[:0:-1]]),
    "sorted with its header": lambda rows: save_as_csv(sorted(rows, key=lambda row: row[0])),
    "filtered": lambda rows: save_as_csv(rows[:-1]),
    "columns moved": lambda rows: save_as_csv([("mine", *row[::-1]) for row in rows]),
    "titled": lambda rows: save_as_csv([["Job 7"], [], [x.title() for x in rows[0]], *rows[1:]]),
}


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_a_sheet_is_read_as_people_save_it(translator, drafted, save):
    edit_sheet({"output": 'One, "moggy";\ntwo.'}, {"output": "Puss. "}, {"approved": True})
    again = translate_again(translator, save([*openpyxl.load_workbook("r.xlsx").active.values]))
    assert [x["origin"] for x in again] == ["review", "review", "review", "model"]
    assert Path("b.md").read_text("utf-8").startswith('One, "moggy"; two.\n\nPuss.\n\n')


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda rows: save_as_csv([row[:-1] for row in rows]), "one column named 'draft id'"),
        (lambda rows: save_as_csv([(*row, row[2]) for row in rows]), "one column named 'output'"),
        (lambda rows: save_as_csv([rows[0], (*rows[1][:-1], "7")]), "line 2: the draft id '7'"),
        (lambda rows: save_as_csv(rows, encoding="cp1252"), r"line 2: the text has \?\?"),
    ],
)
def test_a_damaged_sheet_is_refused_with_the_cause(translator, drafted, save, message):
    path = save([*openpyxl.load_workbook("r.xlsx").active.values])
    with pytest.raises(toushi.InputError, match=message):
        translate_again(translator, path)


def test_question_marks_that_the_source_has_are_no_damage(translator):
    Path("a.md").write_text("猫??\n", "utf-8")
    translator.translate("a.md", "b.md", review="r.xlsx")
    edit_sheet({"output": "A moggy??"})
    assert translate_again(translator)[0]["output"] == "A moggy??"


def test_a_correction_that_has_lost_its_tags_gets_them_back(translator, drafted, capsys):
    edit_sheet({"source": "别的"}, {}, {"output": "I like <g1>pears."})
    corrected = translate_again(translator)[2]
    assert "I like **pears**." in Path("b.md").read_text("utf-8")
    assert [notice.code for notice in corrected["notices"]] == ["tags-restored"]
    assert "the source was edited" in capsys.readouterr().err


@pytest.mark.parametrize("typed", ["＜g1＞pears＜／g1＞", "<G1>pears</ G1>", "《g1》pears《/g1》"])
def test_a_mistyped_tag_is_read_as_the_tag(translator, drafted, typed):
    tag = re.search(r"g(\d+)", drafted["translations"][2]["source"])[1]
    edit_sheet({}, {}, {"output": f"I like {typed.replace('1', tag)} a lot."})
    assert translate_again(translator)[2]["notices"] == []
    assert "I like **pears** a lot." in Path("b.md").read_text("utf-8")


def test_a_correction_that_has_lost_a_placeholder_gets_a_notice(translator):
    Path("a.md").write_text("%s有%d只猫。\n\n%s有%d只狗。\n", "utf-8")
    translator.translate("a.md", "b.md", review="r.xlsx")
    edit_sheet({"output": "%s has moggies."}, {"output": "%2$d hounds are %1$s's."})
    lost, whole = translate_again(translator)
    assert lost["notices"] == ["the output has lost what it should copy: %d"]
    assert whole["notices"] == []


def test_an_edited_document_keeps_its_corrections(translator, drafted):
    edit_sheet({"output": "One moggy."}, {"output": "Puss."}, {"output": "<g1>Pears</g1>."})
    Path("a.md").write_text(f"{CAT}\n\n{CAT}\n\n\n**我爱吃苹果**！\n", "utf-8")
    again = translate_again(translator)
    assert Path("b.md").read_text("utf-8") == "One moggy.\n\nPuss.\n\n\n**Pears**!\n"
    assert [notice.code for notice in again[0]["notices"]] == ["memory-conflict"]


@pytest.mark.parametrize(
    "edit", [{"output": "One moggy."}, {"approved": "yes"}, {"source": "别的"}, {"draft id": "7"}]
)
def test_a_sheet_that_holds_work_is_never_replaced(cli, translator, drafted, edit):
    command = "translate", translator.path, "a.md", "--output", "c.md", "--review", "r.xlsx"
    translator.translate("a.md", "b.md", review="r.xlsx")  # nobody has worked in it yet
    edit_sheet(edit)
    before = Path("r.xlsx").read_bytes()
    result = cli(*command)
    assert (result.code, "would be lost" in result.err) == (2, True)
    assert (Path("r.xlsx").read_bytes(), Path("c.md").exists()) == (before, False)


@pytest.mark.parametrize(("name", "message"), [("terms.xlsx", "be lost"), ("r.csv", "with .xlsx")])
def test_no_other_file_is_replaced(translator, drafted, name, message):
    openpyxl.Workbook().save("terms.xlsx")
    with pytest.raises(toushi.InputError, match=message):
        translator.translate("a.md", "b.md", review=name)


def test_text_stays_text_and_comes_back_unedited(translator):
    lines = ["=SUM(A1)", "+A1", "<r>a</r>", "TRUE", "https://example.org/a", "a\x1b[1m", "1e5"]
    Path("a.txt").write_text("\n".join([*lines, "https://example.org/" + "a" * 40_000]), "utf-8")
    translator.translate("a.txt", "b.txt", review="r.xlsx")
    sheet = openpyxl.load_workbook("r.xlsx").active
    assert {(x.data_type, x.number_format) for x in sheet["B"][1:]} == {("s", "@")}
    assert [x.value for x in sheet["B"][1:6]] == lines[:5]
    assert "too long for a cell" in read_sheet()[-1]["notices"]
    edit_sheet(*[{"approved": "yes"}] * len(lines))
    assert [pair.source for pair in PairFiles([Path("r.xlsx")])] == lines


def test_an_editor_renders_a_document_from_its_own_translations(translator, drafted):
    document = open_document(Path("a.md"))
    predict = translator.predictor().predict_batch
    first, *others = translate_segments(add_contexts(document.segments), predict)
    rendering, *_ = render_translations(document, [first._replace(output="猫\n狗"), *others], "en")
    assert rendering.content.decode().startswith("猫狗\n\nI have a cat.\n")
