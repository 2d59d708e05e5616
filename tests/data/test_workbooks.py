import datetime
import zipfile
from itertools import groupby

import openpyxl
import pytest
import xlwt

from toushi import InputError
from toushi.data.readers.rows import read_rows
from toushi.tasks.forecast.reading.sheets import Sheet
from toushi.tasks.tag.conll import read_sentences
from toushi.tasks.translate.reading.pairs import PairFiles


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
    assert [pair[:3] for pair in PairFiles([workbook(tmp_path / "a.XLSX", rows)])] == [
        ("12", "two\nlines", 4),
        ("甲", "a, b", 6),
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
    (part,) = Sheet(workbook(tmp_path / "a.xlsx", rows)).read_parts()
    assert part.to_dict("index") == {
        3: {"day": "2021-03-04", "x": "1.5"},
        4: {"day": "2021-03-05", "x": "2"},
    }


def write_xlsx(path, sheets):
    """A sheet is a name and its cells by (row, column), from 1. A name with _ first is hidden."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name.startswith("_") else "visible"
        for place, value in cells.items():
            sheet.cell(*place, value)
    book.save(path)


def write_xls(path, sheets):
    book = xlwt.Workbook()
    for name, cells in sheets.items():
        sheet = book.add_sheet(name)
        sheet.visibility = int(name.startswith("_"))
        for (row, column), value in cells.items():
            sheet.write(row - 1, column - 1, value)
    book.save(path)


def write_ods(path, sheets):
    """As LibreOffice does, it repeats empty rows and cells, up to the sheet's very end."""

    def empty_rows(count):
        cells = '<table:table-cell table:number-columns-repeated="1024"/>'
        row = f'<table:table-row table:number-rows-repeated="{count}">{cells}</table:table-row>'
        return row if count else ""

    tables = ""
    for name, cells in sheets.items():
        style = "hidden" if name.startswith("_") else "shown"
        tables += f'<table:table table:name="{name}" table:style-name="{style}">'
        last_row = 0
        for row, places in groupby(sorted(cells), lambda place: place[0]):
            tables += empty_rows(row - last_row - 1) + "<table:table-row>"
            last_row = row
            last_column = 0
            for _, column in places:
                if gap := column - last_column - 1:
                    tables += f'<table:table-cell table:number-columns-repeated="{gap}"/>'
                last_column = column
                value = cells[row, column]
                kind = "string" if isinstance(value, str) else f'float" office:value="{value}'
                tables += f'<table:table-cell office:value-type="{kind}"><text:p>{value}</text:p>'
                tables += "</table:table-cell>"
            tables += "</table:table-row>"
        tables += empty_rows(2**20 - last_row) + "</table:table>"
    write_ods_tables(path, tables)


def write_ods_tables(path, tables):
    names = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "style")
    )
    styles = "".join(
        f'<style:style style:name="{name}" style:family="table">'
        f'<style:table-properties table:display="{display}"/></style:style>'
        for name, display in (("shown", "true"), ("hidden", "false"))
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {names}><office:automatic-styles>{styles}"
            f"</office:automatic-styles><office:body><office:spreadsheet>{tables}"
            "</office:spreadsheet></office:body></office:document-content>",
        )


WRITERS = {".xlsx": write_xlsx, ".xls": write_xls, ".ods": write_ods}
TABLE = {(2, 2): "猫", (2, 3): "cat", (3, 2): 12, (3, 3): 1.5}
ROWS = [(2, ["猫", "cat"]), (3, ["12", "1.5"])]
OTHER = {(1, 1): "an", (1, 2): "old", (2, 1): "small", (2, 2): "table"}
OTHER_TITLE = {(1, 1): "Sales report", (1, 4): "March"}
TITLE = {(1, 1): "Sales report", (3, 1): "March"}


@pytest.fixture(params=WRITERS)
def save(request, tmp_path):
    def save_sheets(sheets):
        path = tmp_path / f"a{request.param}"
        WRITERS[request.param](path, sheets)
        return path

    return save_sheets


@pytest.mark.parametrize(
    "before", [{}, {"_old": OTHER}, {"cover": TITLE}, {"one line": OTHER_TITLE}, {"blank": {}}]
)
def test_the_first_visible_table_is_read(save, before, capsys):
    assert [*read_rows(save(before | {"data": TABLE, "later": OTHER}))] == ROWS
    assert "'later'); using 'data'" in capsys.readouterr().err


def test_two_workbooks_are_tables_and_not_aligned_sides(save):
    assert PairFiles([save({"data": TABLE})] * 2).count == 4


def test_without_a_visible_table_the_sheets_are_listed(save):
    with pytest.raises(InputError, match=r"'cover', '_data' \(hidden\)\), and no visible"):
        next(read_rows(save({"cover": TITLE, "_data": TABLE})))


def test_one_column_is_a_table_too(save):
    column = {(row, 1): row for row in range(1, 9)}
    assert len([*read_rows(save({"data": column, "notes": OTHER}))]) == 8


def test_a_short_list_is_read_if_it_is_all_there_is(save):
    path = save({"list": TITLE, "blank": {}})
    assert [*read_rows(path)] == [(1, ["Sales report"]), (3, ["March"])]
    with pytest.raises(InputError, match=r"found 1 column .* another sheet"):
        PairFiles([path])


@pytest.mark.parametrize(
    ("ending", "place", "name"),
    [
        (".xlsx", (2**20, 19), "S1048576"),
        (".xlsx", (10**6, 2**14), "XFD1000000"),
        (".ods", (2**20, 19), "S1048576"),
        (".xls", (2**16, 256), "IV65536"),
    ],
)
def test_a_stray_cell_is_named_before_it_fills_the_memory(tmp_path, ending, place, name):
    WRITERS[ending](path := tmp_path / f"a{ending}", {"data": TABLE | {place: "x"}})
    with pytest.raises(InputError, match=f"reaches to {name}, but only 5 "):
        next(read_rows(path))


def test_a_stray_cell_on_a_sheet_that_is_not_read_does_no_harm(tmp_path):
    stray = OTHER | {(2**20, 19): "x"}
    write_xlsx(tmp_path / "a.xlsx", {"_old": stray, "data": TABLE, "later": stray})
    assert [*read_rows(tmp_path / "a.xlsx")] == ROWS


@pytest.mark.parametrize(("columns", "message"), [(1024, "20,000,000 cells"), (10, "repeats")])
def test_repeated_cells_count_in_full(tmp_path, columns, message):
    write_ods_tables(
        tmp_path / "a.ods",
        '<table:table table:name="a"><table:table-row table:number-rows-repeated="1000000">'
        f'<table:table-cell table:number-columns-repeated="{columns}" office:value-type="string">'
        "<text:p>a</text:p></table:table-cell></table:table-row></table:table>",
    )
    with pytest.raises(InputError, match=message):
        next(read_rows(tmp_path / "a.ods"))


@pytest.mark.parametrize("ending", WRITERS)
def test_a_workbook_is_known_by_its_content(save, tmp_path, ending):
    assert [*read_rows(save({"data": TABLE}).rename(tmp_path / f"b{ending}"))] == ROWS


@pytest.mark.parametrize("share", [0, 0.1, 0.5])
def test_a_workbook_that_is_cut_short_is_refused(save, share):
    content = (path := save({"data": TABLE})).read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match="no workbook that can be read"):
        next(read_rows(path))


def test_a_web_page_named_as_a_workbook_is_refused(tmp_path):
    (tmp_path / "a.xls").write_text("<table><tr><td>a</td><td>b</td></tr></table>" * 50)
    with pytest.raises(InputError, match="web page"):
        next(read_rows(tmp_path / "a.xls"))
