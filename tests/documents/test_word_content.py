"""What Word puts in and around a paragraph: runs, fields, containers, charts and languages."""

import io
import re
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from mock_documents import opened, shouted

NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" '
    'xmlns:c="c" xmlns:m="m" xmlns:mc="mc" xmlns:v="v" xmlns:wp="wp"'
)
BODY = "word/document.xml"


def run(text, look=""):
    return f"<w:r>{look and f'<w:rPr>{look}</w:rPr>'}<w:t>{text}</w:t></w:r>"


def stage(name):
    return f'<w:r><w:fldChar w:fldCharType="{name}"/></w:r>'


def begin(code):
    return f"{stage('begin')}<w:r><w:instrText>{code}</w:instrText></w:r>{stage('separate')}"


def field(code, result):
    return begin(code) + result + stage("end")


def wrap(name, content, attributes=""):
    return f"<w:{name} {attributes}>{content}</w:{name}>"


def bookmark(content, name="a", number=1):
    start = f'<w:bookmarkStart w:id="{number}" w:name="{name}"/>'
    return f'{start}{content}<w:bookmarkEnd w:id="{number}"/>'


def control(content, settings=""):
    return wrap("sdt", wrap("sdtPr", settings) + wrap("sdtContent", content))


def open_word(folder, *paragraphs, parts=()):
    body = "".join(wrap("p", paragraph) for paragraph in paragraphs)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, root, content in [(BODY, "w:document", body), *parts]:
            archive.writestr(name, f"<{root} {NAMESPACES}>{content}</{root}>")
    return opened(folder, "a.docx", file.getvalue())


def texts_of(document):
    return [re.sub(r"\d+(?=/?>)", "", segment.text) for segment in document.segments]


def translate(document, translator=shouted, language=""):
    """Return the XML of each part, and the blocks. Their structure must not change."""
    content = document.render([translator(x.text) for x in document.segments], language).content
    before, after = [*document.read_blocks(document.original)], [*document.read_blocks(content)]
    assert [block.structure for block in before] == [block.structure for block in after]
    archive = zipfile.ZipFile(io.BytesIO(content))
    return {name: archive.read(name).decode() for name in archive.namelist()}, after


def reverse_words(text):
    """Put the words and tags in the opposite order, and keep the pairs of tags nested."""
    parts = re.findall(r"</?[gx]\d+/?>|[^<\s]+", shouted(text))[::-1]
    return " ".join(re.sub("<(/?)g", lambda x: "<g" if x[1] else "</g", part) for part in parts)


BOLD = "<w:b/>"
TAB = "<w:r><w:tab/></w:r>"
PAGE = field("PAGE", run("1"))


@pytest.mark.parametrize(
    "word",
    [
        run("trans") + bookmark("", "_GoBack") + run("lation"),
        run("tr") + bookmark(run("ans")) + run("lation"),
        run("trans", '<w:spacing w:val="4"/>') + run("lation", '<w:szCs w:val="20"/>'),
        run("trans", '<w:color w:val="111111"/>') + run("lation", '<w:lang w:val="de"/>'),
        run("trans") + "<w:r><w:softHyphen/></w:r>" + run("la\xadtion"),
        run("trans") + wrap("del", "<w:r><w:delText>x</w:delText></w:r>") + run("lation"),
        run("trans") + "<w:r><w:drawing><wp:anchor/></w:drawing></w:r>" + run("lation"),
        run("trans") + field('XE "term"', "") + run("lation"),
        wrap("r", wrap("ruby", wrap("rt", run("x")) + wrap("rubyBase", run("translation")))),
    ],
)
def test_what_nobody_sees_does_not_cut_a_word(folder, word):
    document = open_word(folder, run("a ") + word + run(" here"))
    assert texts_of(document) == ["a translation here"]
    assert translate(document)[1][0].text == "A TRANSLATION HERE"


@pytest.mark.parametrize(
    ("paragraph", "texts"),
    [
        (run("a ") + run("W", BOLD) + run("ord here"), ["a <g>Word</g> here"]),
        (run("a wo") + wrap("ins", run("r")) + wrap("ins", run("d")), ["a <g>word</g>"]),
        (run("a ") + run("wo", BOLD) + run("rd too", "<w:i/>"), ["a <g>word</g><g> too</g>"]),
        (run("x") + run("i", '<w:vertAlign w:val="subscript"/>'), ["x<g>i</g>"]),
        (run("我的") + run("猫", BOLD) + run("很好"), ["我的<g>猫</g>很好"]),
        (run("有") + run("25", '<w:rFonts w:ascii="Arial"/>') + run("只"), ["有25只"]),
        (run("a ") + run("b", BOLD) + run(" ") + run("c", BOLD), ["a <g>b c</g>"]),
        (run("Name:") + run("  ", '<w:u w:val="single"/>') + run("please"), ["Name:<x/>please"]),
        (run("see ") + bookmark(run("this")), ["see <g>this</g>"]),
        (bookmark(wrap("hyperlink", run(" all "))), ["all"]),
        (run("Page ") + PAGE, ["Page <x/>"]),
        (run("Left") + TAB + run("Right"), ["Left", "Right"]),
        (run("One") + "<w:r><w:br/></w:r>" + run("Two"), ["One", "Two"]),
        (run("One") + "<w:r><w:br/></w:r>" + run("line"), ["One <x/>line"]),
    ],
)
def test_a_segment_has_only_the_tags_that_it_needs(folder, paragraph, texts):
    document = open_word(folder, paragraph)
    assert texts_of(document) == texts
    translate(document, reverse_words)


@pytest.mark.parametrize(
    "inner",
    [
        control(run("the site")),
        wrap("moveTo", run("the site")),
        wrap("customXml", "<w:customXmlPr/>" + run("the site")),
        wrap("fldSimple", run("the site"), 'w:instr=" HYPERLINK a"'),
        field(' HYPERLINK "a"', run("the site")),
        field("REF a", run("the ") + run("site")),
    ],
)
def test_text_in_a_container_or_a_field_moves_with_it(folder, inner):
    document = open_word(folder, run("see ") + inner + run(" now"))
    assert texts_of(document) == ["see <g>the site</g> now"]
    (block,) = translate(document, reverse_words)[1]
    assert block.text.split() == ["NOW", "SITE", "THE", "SEE"]
    output = opened(
        folder, "b.docx", document.render([reverse_words(x) for x, *_ in document.segments]).content
    )
    assert texts_of(output)[0].split() == ["NOW", "<g>SITE", "THE</g>", "SEE"]


def test_a_content_control_is_not_filled_again_from_its_data(folder):
    bound = '<w:dataBinding w:xpath="/a"/>'
    document = open_word(folder, control(run("title"), bound) + TAB + control(run("2024"), bound))
    controls = etree.fromstring(translate(document)[0][BODY].encode()).iter("{*}sdt")
    assert [x.find(".//{*}dataBinding") is None for x in controls] == [True, False]


def test_a_table_of_contents_is_translated_as_its_headings_are(folder):
    def entry(title):
        return wrap("hyperlink", run("1.") + TAB + run(title) + TAB + field("PAGEREF a", run("2")))

    document = open_word(
        folder, begin("TOC") + entry("Cats"), entry("Dogs"), stage("end"), bookmark(run("Cats"))
    )
    assert texts_of(document) == ["Cats", "Dogs", "Cats"]
    blocks = translate(document)[1]
    assert [block.text.split() for block in blocks] == [
        ["1.", "CATS"],
        ["1.", "DOGS"],
        [],
        ["CATS"],
    ]


def test_what_stays_is_listed_with_its_reason(folder):
    label = wrap("abstractNum", '<w:lvlText w:val="Part %1"/>', 'w:abstractNumId="0"')
    label += wrap("num", '<w:abstractNumId w:val="0"/>', 'w:numId="1"')
    document = open_word(
        folder,
        wrap("pPr", wrap("numPr", '<w:numId w:val="1"/>')) + run("on ") + field("DATE", run("May")),
        begin("BIBLIOGRAPHY") + run("Smith"),
        run("Wang") + stage("end") + "<m:oMath><m:r><m:t>sin</m:t></m:r></m:oMath>",
        parts=[
            ("word/comments.xml", "w:comments", wrap("p", run("Why?"))),
            ("word/numbering.xml", "w:numbering", label),
        ],
    )
    assert texts_of(document) == ["on <x/>"]
    assert [(x.text, x.reason.code) for block in translate(document)[1] for x in block.left] == [
        *((text, "left-field") for text in ("May", "Smith", "Wang")),
        ("sin", "left-word-formula"),
        ("Why?", "left-word-comment"),
        ("Part %1", "left-numbering"),
    ]


def test_a_text_box_and_its_copy_for_older_versions_are_one_segment(folder):
    box = wrap("txbxContent", wrap("p", run("inside")))
    new = f'<w:drawing><wp:inline><wp:docPr descr="a cat"/>{box}</wp:inline></w:drawing>'
    old = f'<w:pict><v:shape alt="a cat"><v:textpath string="draft"/>{box}</v:shape></w:pict>'
    choices = f"<mc:Choice>{new}</mc:Choice><mc:Fallback>{old}</mc:Fallback>"
    shape = wrap("r", f"<mc:AlternateContent>{choices}</mc:AlternateContent>")
    document = open_word(folder, run("see ") + shape)
    assert [segment.place for segment in document.segments] == [
        f"paragraph 1{kind}" for kind in ("", ", description", ", text box", ", WordArt")
    ]
    body = translate(document, reverse_words)[0][BODY]
    assert [body.count(text) for text in ("INSIDE", "CAT A", "DRAFT", "SEE")] == [2, 2, 1, 1]


def test_charts_and_smartart_are_translated(folder):
    text = '<a:p><a:r><a:rPr lang="en-US"/><a:t>{}</a:t></a:r><a:endParaRPr/></a:p>'.format
    series = (
        "<c:strRef><c:f>Sheet1!A1</c:f><c:strCache><c:pt><c:v>north</c:v></c:pt></c:strCache>"
        "</c:strRef><c:numCache><c:pt><c:v>1e3</c:v></c:pt></c:numCache>"
    )
    document = open_word(
        folder,
        parts=[
            ("word/charts/chart1.xml", "c:chartSpace", text("sales") + series * 2),
            ("word/diagrams/drawing1.xml", "drawing", text("plan")),
            ("word/diagrams/data1.xml", "dataModel", text("plan")),
        ],
    )
    assert [segment[:2] for segment in document.segments] == [
        ("sales", "chart1, paragraph 1"),
        ("north", "chart1, label"),
        ("plan", "SmartArt 1, paragraph 1"),
    ]
    parts, blocks = translate(document, language="de")
    assert [block.text.split() for block in blocks] == [["SALES", "NORTH", "NORTH"], ["PLAN"]]
    assert text("PLAN").replace("en-US", "de-DE") in parts["word/diagrams/drawing1.xml"]
    assert series.replace("north", "NORTH") in parts["word/charts/chart1.xml"]


def test_the_language_becomes_the_targets(folder):
    english = '<w:lang w:val="en-US"/>'
    styles = "word/styles.xml", "w:styles", english
    document = open_word(folder, run("one", english), run("two"), parts=[styles])
    parts = translate(document, language="zh-tw")[0]
    chinese = '<w:lang w:val="zh-TW" w:eastAsia="zh-TW"/>'
    assert [part.count(chinese) for part in parts.values()] == [2, 1]


@pytest.mark.parametrize("language", ["ar", ""])
def test_arabic_runs_from_right_to_left_and_keeps_its_look(folder, language):
    centred = wrap("pPr", '<w:pStyle w:val="a"/><w:jc w:val="center"/>')
    document = open_word(folder, centred + run("hello", BOLD))
    root = etree.fromstring(
        translate(document, lambda _: "مرحبا بكم My PC", language)[0][BODY].encode()
    )
    settings = [[etree.QName(x).localname for x in y] for y in root.iter("{*}pPr", "{*}rPr")]
    assert settings[0] == ["pStyle", "bidi", "jc"]
    assert settings[1] == ["b", "bCs", "rtl", "lang"][: 3 + bool(language)]
    assert "rtl" not in settings[2]
    assert [x.text for x in root.iter("{*}t")] == ["مرحبا بكم ", "My PC"]


def test_a_translation_of_arabic_runs_from_left_to_right(folder):
    document = open_word(folder, wrap("pPr", "<w:bidi/>") + run("مرحبا", "<w:bCs/><w:rtl/>"))
    body = translate(document, lambda _: "Hello", "en")[0][BODY]
    assert '<w:bidi w:val="0"/>' in body and "<w:b/>" in body and "w:rtl" not in body


LEAVES = [run("one "), run("two ", BOLD), run("3"), TAB, PAGE, begin("TOC"), stage("end")]
WRAPPERS = [control, bookmark, lambda x: wrap("ins", x), lambda x: field("HYPERLINK a", x)]
CONTENT = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(
        lambda wrapper, parts: wrapper("".join(parts)),
        st.sampled_from([str, *WRAPPERS]),
        st.lists(inner, max_size=4),
    ),
    max_leaves=10,
)


@settings(max_examples=60)
@given(st.lists(CONTENT, min_size=1, max_size=3))
def test_any_nesting_is_translated_whole_in_any_order(folder, paragraphs):
    document = open_word(folder, *paragraphs)
    blocks = translate(document, reverse_words)[1]
    for before, after in zip(document.read_blocks(document.original), blocks, strict=True):
        assert sorted(filter(str.isalpha, after.text)) == sorted(
            filter(str.isalpha, before.text.upper())
        )
