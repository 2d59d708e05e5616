"""A translator's page in a browser: a whole job, from a file to its translation."""

import io
import re

import docx
import pytest
from playwright.sync_api import expect
from samples import grammar_pairs, write_pairs

pytestmark = pytest.mark.slow
CAT, APPLES = "我有一只猫。", "我爱吃苹果。"
SOURCES = [source for source, _ in grammar_pairs()[200:2200]]
BOLD = f"<p>我有<b>一只猫</b>。</p><p>{APPLES}</p>"


@pytest.fixture
def editor(translator, home):
    return lambda **settings: home(translator, editor=True, **settings)


def give_file(page, name, content):
    content = content.encode() if isinstance(content, str) else content
    page.set_input_files("#document", {"name": name, "mimeType": "", "buffer": content})


def open_file(page, name, content):
    give_file(page, name, content)
    page.wait_for_selector(".active .origin")
    return page


def row(page, number):
    return page.locator(f".segment[data-number='{number}']")


def field(page, number):
    return row(page, number).locator("textarea")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def retype(page, text):
    press(page, "ControlOrMeta+a")
    page.keyboard.insert_text(text)


def save(page, button):
    with page.expect_download() as saved:
        page.click(button)
    return saved.value.suggested_filename, saved.value.path().read_bytes()


def test_a_word_file_is_dropped_corrected_and_downloaded(translator, editor, tmp_path):
    document = docx.Document()
    document.add_paragraph("我有").add_run("一只猫").bold = True
    for text in (APPLES, SOURCES[0]):
        document.add_paragraph(text)
    document.save(content := io.BytesIO())
    page = editor()
    page.evaluate(
        """(bytes) => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([new Uint8Array(bytes)], "手册.docx"));
          document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [*content.getvalue()],
    )
    expect(field(page, 2)).to_have_value(translator.predict(APPLES)[0])
    expect(row(page, 2)).to_contain_text(re.compile(r"Model\s*confidence \d+%"))
    retype(page, "<g1>A cat</g1> & I")
    press(page, "Enter", "Enter")
    expect(page.locator("#done")).to_have_text("2 of 3 confirmed")
    expect(field(page, 3)).to_be_focused()

    name, content = save(page, "#download")
    first, *rest = docx.Document(io.BytesIO(content)).paragraphs
    assert name == "手册.translated.docx"
    assert [(run.text, run.bold) for run in first.runs] == [("A cat", True), (" & I", None)]
    assert [x.text for x in rest] == translator.predict([APPLES, SOURCES[0]])
    expect(page.locator("#report")).to_contain_text("not yet confirmed: 1")

    name, content = save(page, "#tmx")
    assert re.findall(rb'<tuv xml:lang="(.*?)"', content) == [b"zh", b"en"] * 2
    (memory := tmp_path / name).write_bytes(content)
    assert translator.predict("我有<g1>一只猫</g1>", memory=[memory]) == ["<g1>A cat</g1> & I"]


def test_a_catalogue_in_another_encoding_keeps_its_line_breaks_and_placeholders(editor):
    page = editor()
    give_file(page, "a.txt", CAT.encode("gbk"))
    expect(page.locator("#problem")).to_contain_text("a.txt, line 1: this is not UTF-8 text")
    page.select_option("#drop select", "gb18030")
    expect(field(page, 1)).to_have_value("I have a cat.")

    page.click("#back")
    entries = ['#, c-format\nmsgid "\\n%s有%d只猫。\\n"', f'msgctxt "menu"\nmsgid "{APPLES}"']
    open_file(page, "a.po", "".join(f'{entry}\nmsgstr ""\n\n' for entry in entries))
    expect(row(page, 2)).to_contain_text("Context: menu")
    retype(page, "%s has cats")
    press(page, "Enter")
    expect(row(page, 1)).to_contain_text("confirm again")
    press(page, "Enter")
    save(page, "#download")  # the format knows better
    expect(row(page, 1)).to_contain_text("The document keeps the source here")
    field(page, 1).fill("%2$d cats: %1$s")
    press(page, "Enter")
    first, second = save(page, "#download")[1].decode().replace('"\n"', "").split("\n\n")[1:3]
    assert first == f'{entries[0]}\nmsgstr "\\n%2$d cats: %1$s\\n"'
    assert second.startswith("#, fuzzy")


def test_no_key_cuts_a_tag_and_a_row_without_its_tags_is_not_confirmed(editor):
    page = open_file(editor(), "a.html", BOLD)
    text = field(page, 1)
    retype(page, "a <g1>cat</g1>")
    press(page, "ArrowLeft", "s", "Delete")
    expect(text).to_have_value("a <g1>cats</g1>")
    press(page, "ArrowLeft", "Control+Backspace", "Control+Backspace")
    expect(text).to_have_value("a <g1></g1>")
    press(page, "Backspace", "Enter")
    expect(text).to_have_value("a </g1>")
    expect(row(page, 1)).to_contain_text("Fix the tags first")
    press(page, "Enter", "End", "F8", "Enter")
    expect(row(page, 1)).to_contain_text("</g1> is out of order")
    assert page.inner_text("#done") == "0 of 2 confirmed"
    assert "<p>我有<b>一只猫</b>。</p>" in save(page, "#download")[1].decode()
    expect(page.locator("#report")).to_contain_text("Segments that keep their source: 1")

    text.fill("a cat")
    press(page, *["Shift+ArrowLeft"] * 3, "F8")
    expect(text).to_have_value("a <g1>cat</g1>")
    text.evaluate("(field) => field.setSelectionRange(4, 7)")  # as a mouse may
    press(page, "x")
    expect(text).to_have_value("a xat</g1>")
    press(page, "ControlOrMeta+z", "Enter")
    expect(page.locator("#done")).to_have_text("1 of 2 confirmed")
    assert "<p>a <b>cat</b></p>" in save(page, "#download")[1].decode()


def test_only_a_lost_added_or_crossed_mark_is_a_fault(editor):
    cases = {
        ("<g1>a<g2>b</g2></g1>", "<g1>a<g2>b</g1></g2>"): ["misplaced </g1>"],
        ("a<x1/>", "a<x1/><x1/><x2/>"): ["extra <x1/>", "extra <x2/>"],
        ("%s of %d, 100%% {name}", "%2$d 的 %1$s，100% {名字}"): ["missing {name}"],
        ('<a href="x">see</a><br/>', "看</a>"): ['missing <a href="x">', "missing <br/>"],
        ("copy <file> <at index %3ld>, 5% off", "复制 <文件> <位于 %3ld>，九五折"): [],
    }
    script = """async (pairs) => {
      const { findFaults } = await import("./page/views/editor/marks.js");
      return pairs.map((pair) => findFaults(...pair).map((x) => `${x.kind} ${x.mark.text}`));
    }"""
    assert editor().evaluate(script, [*map(list, cases)]) == [*cases.values()]


def test_an_input_method_keeps_its_keys(editor):
    page, asked = open_file(editor(), "a.txt", f"{CAT}\n{APPLES}"), []
    page.on("request", lambda request: request.url.endswith("complete") and asked.append(request))
    browser = page.context.new_cdp_session(page)
    press(page, "ControlOrMeta+a")
    browser.send("Input.imeSetComposition", {"text": "mao", "selectionStart": 3, "selectionEnd": 3})
    field(page, 1).dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    field(page, 1).dispatch_event("keydown", {"key": "Enter", "keyCode": 229})  # as Safari does
    with page.expect_request("**/complete"):
        browser.send("Input.insertText", {"text": "猫"})
    assert [request.post_data_json["prefix"] for request in asked] == ["猫"]
    assert (field(page, 1).input_value(), page.inner_text("#done")) == ("猫", "0 of 2 confirmed")
    press(page, "Enter")
    expect(field(page, 2)).to_be_focused()


def test_the_model_offers_the_rest(editor):
    page = open_file(editor(), "a.txt", CAT)
    retype(page, "I ha")
    expect(page.locator(".ghost")).to_have_text("ve a cat.")
    press(page, "ArrowRight")
    expect(field(page, 1)).to_have_value("I have")
    press(page, "Tab")
    expect(field(page, 1)).to_have_value("I have a cat.")

    retype(page, "I nonsense")
    press(page, *["ArrowLeft"] * len("nonsense"), "h")
    expect(page.locator(".offer bdi")).to_have_text("…ave a cat.")
    press(page, "Tab")
    expect(field(page, 1)).to_have_value("I have a cat.")


def test_tab_and_enter_with_no_offer_keep_the_text(editor):
    page = editor()
    page.route("**/complete", lambda route: route.abort())
    retype(open_file(page, "a.txt", CAT), "My own.")
    press(page, "Tab", "Enter")
    assert field(page, 1).input_value() == "My own."


def test_doubtful_rows_are_listed_alone_with_their_notices_and_matches(editor, tmp_path):
    memory = write_pairs(tmp_path / "memory.tsv", [(CAT, "Mine is a cat.")])
    page = editor(memory=[memory])
    open_file(page, "a.txt", f"{CAT}\n他有一只猫。\nWhere is the station?")
    expect(row(page, 1)).to_contain_text("Memory")
    row(page, 2).get_by_text("Use").click()
    expect(field(page, 2)).to_have_value("Mine is a cat.")
    row(page, 2).get_by_text("Look inside").click()
    expect(page.frame_locator("#inside iframe").locator("#output")).to_contain_text("cat")

    row(page, 2).locator(".check").click()
    page.click("#only-doubtful")
    expect(page.locator(".segment:visible")).to_contain_text(["not in the language"])
    page.select_option("#language", "zh")
    expect(page.locator(".segment:visible")).to_contain_text(["不是这个模型的源语言"])
    page.click("#only-all")
    page.fill("#search", "MINE")
    expect(page.locator(".segment:visible .number")).to_have_text(["1", "2"])


def test_a_reload_or_another_tab_or_document_loses_no_edit(editor):
    page = open_file(editor(), "a.html", BOLD)
    retype(page, "A <g1>cat</g1>")
    press(page, "Enter", "ControlOrMeta+a")
    page.keyboard.type("Half a sen")
    page.reload()
    expect(field(page, 2)).to_have_value("Half a sen")
    expect(field(page, 2)).to_be_focused()

    other = page.context.new_page()
    other.goto(page.url)
    field(other, 2).fill("From there")
    expect(field(page, 2)).to_have_value("From there")
    other.close()

    page.click("#back")
    open_file(page, "b.txt", CAT).click("#back")
    expect(page.locator("#saved li")).to_contain_text(["b.txt0 of 1", "a.html1 of 2 confirmed"])
    open_file(page, "a.html", BOLD)
    assert save(page, "#download")[1] == b"<p>A <b>cat</b></p><p>From there</p>"
    page.click("#back")
    page.once("dialog", lambda dialog: dialog.accept())
    page.locator("#saved li", has_text="a.html").get_by_text("Delete").click()
    expect(page.locator("#saved a")).to_have_text(["b.txt"])


def test_work_goes_on_while_the_server_is_away_or_refuses_a_segment(editor):
    page = editor()
    page.route("**/drafts", lambda route: route.abort())
    give_file(page, "a.txt", f"{CAT}\n{'猫' * 10_001}\n{APPLES}")
    expect(page.locator("#warnings")).to_contain_text("does not answer")
    page.keyboard.type("Mine")
    press(page, "Enter")
    assert b"Mine" in save(page, "#tmx")[1]
    page.unroute("**/drafts")
    expect(row(page, 2)).to_contain_text("could not draft")
    expect(field(page, 3)).to_have_value(re.compile("apples"))
    expect(page.locator("#warnings")).to_be_empty()
    assert field(page, 1).input_value() == "Mine"


def test_a_browser_that_cannot_save_says_so(editor):
    page = editor()
    page.add_init_script("IDBFactory.prototype.open = () => { throw new DOMException('no'); }")
    page.reload()
    open_file(page, "a.txt", CAT)
    expect(page.locator("#warnings")).to_contain_text("cannot save your work")
    assert save(page, "#download")[1] == b"I have a cat."


def test_pasted_text_is_corrected_and_copied_on_a_phone(editor):
    page = editor(locale="zh-CN", width=360)
    page.fill("#pasted", f"{CAT}\n\n  {APPLES}\n{'W' * 80}")
    page.click("#example-text")
    page.click("#back")
    page.click("#translate")
    expect(field(page, 1)).to_have_value("I have a cat.")
    source, target = (row(page, 1).locator(x).bounding_box() for x in (".source", "textarea"))
    assert source["y"] + source["height"] <= target["y"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    field(page, 2).fill("Apples!")
    row(page, 2).locator(".check").click()
    field(page, 3).fill("W")
    page.click("#copy")
    expect(page.locator("#report")).to_contain_text("译文已复制")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.splitlines() == ["I have a cat.", "", "  Apples!", "W"]
    assert not re.search("[a-z]+ [a-z]+", page.inner_text("#bar").replace(CAT, ""))


def test_a_long_document_makes_only_the_rows_in_sight_and_drafts_them_first(editor):
    page, held = editor(), []

    def answer(route):
        segments = route.request.post_data_json["segments"]
        if any(100 < int(one["place"].split()[1]) < 1900 for one in segments) and not held:
            return held.append(route)
        draft = {"origin": "model", "confidence": 0.9, "notices": [], "match": None}
        route.fulfill(json={"drafts": [draft | {"output": one["place"]} for one in segments]})

    page.route("**/drafts", answer)
    open_file(page, "a.txt", "\n".join((SOURCES * 2000)[:2000]))
    expect(page.locator("#drafting")).to_contain_text("1,9")
    while not held:
        page.wait_for_timeout(50)
    page.evaluate("scrollTo(0, document.documentElement.scrollHeight)")
    row(page, 2000).wait_for()
    with page.expect_request("**/drafts") as following:
        answer(held[0])
    assert int(following.value.post_data_json["segments"][0]["place"].split()[1]) > 1900
    expect(row(page, 21)).to_have_count(0)
    assert page.locator(".segment").count() < 150
    assert save(page, "#download")[1].decode().splitlines() == [
        f"line {n + 1}" for n in range(2000)
    ]


def test_a_confirmed_row_is_saved_and_redrafts_only_the_untouched_rows(editor, tmp_path):
    page = editor(corrections=tmp_path / "a.tmx")
    open_file(page, "a.txt", "\n".join([CAT, CAT, CAT, CAT, *[APPLES] * 70, CAT]))
    expect(page.locator("#drafting")).to_have_count(0)
    field(page, 3).fill("My own.")
    field(page, 1).fill("A kitten.")
    press(page, "Enter")
    expect(field(page, 4)).to_have_value("A kitten.")
    expect(row(page, 2).locator(".offer")).to_contain_text("A kitten.")
    assert [field(page, n).input_value() for n in (2, 3)] == ["I have a cat.", "My own."]
    press(page, "Tab")
    expect(row(page, 2)).to_contain_text("Memory")
    assert "A kitten." in (tmp_path / "a.tmx").read_text("utf-8")
    lines = save(page, "#download")[1].decode().splitlines()
    assert [*lines[:4], lines[-1]] == ["A kitten.", "A kitten.", "My own.", *["A kitten."] * 2]


def test_rows_are_drafted_again_when_the_model_has_learned(editor, tmp_path):
    page, progress = editor(corrections=tmp_path / "a.tmx"), {"count": 0, "learning": True}
    page.route("**/corrections", lambda route: route.fulfill(json={"version": "1"} | progress))
    open_file(page, "a.txt", f"{CAT}\n{APPLES}")
    expect(page.locator("#learning")).to_be_visible()
    draft = {"origin": "model", "confidence": 0.9, "notices": [], "output": "Learned."}

    def answer(route):
        route.fulfill(json={"drafts": [draft] * len(route.request.post_data_json["segments"])})

    page.route("**/drafts", answer)
    progress |= {"version": "2", "learning": False}
    expect(field(page, 2)).to_have_value("Learned.")
    expect(page.locator("#learning")).to_be_hidden()
    assert field(page, 1).input_value() == "I have a cat."
    press(page, "Alt+ArrowDown")
    expect(field(page, 1)).to_have_value("Learned.")


def test_corrections_wait_in_their_order_for_a_server_that_is_away(editor, tmp_path):
    page = editor(corrections=tmp_path / "a.tmx")
    open_file(page, "a.txt", f"{CAT}\n{CAT}\n{APPLES}")
    page.route("**/corrections", lambda route: route.abort())
    for number, text in [(2, "First."), (3, "A bell \a"), (1, "Second.")]:
        field(page, number).fill(text)
        press(page, "Enter")
    page.reload()
    expect(row(page, 2)).to_contain_text("not yet on the server")
    page.unroute("**/corrections")
    expect(row(page, 1)).not_to_contain_text("not yet on the server")
    expect(row(page, 3)).to_contain_text("The server has not saved this segment")
    saved = (tmp_path / "a.tmx").read_text("utf-8")
    assert re.findall(r"First|Second|bell", saved) == ["First", "Second"]
