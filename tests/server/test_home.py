"""The server's page in a browser: the form, which suits any run."""

import re
import threading

import pytest
from playwright.sync_api import expect
from samples import grammar_pairs, readings

import toushi

pytestmark = pytest.mark.slow
ENGLISH_PROSE = re.compile(r"[a-z]+ [a-z]+ [a-z]+")
SOURCES = [source for source, _ in grammar_pairs()[:70]]


def ask(page, text):
    page.fill("[name=text]", text)
    page.keyboard.press("Control+Enter")


def look_inside(page, number=0):
    page.locator(".look").nth(number).click()
    return page.frame_locator("#inside iframe").locator("#output").inner_text()


def copy(page, button):
    page.click(button)
    expect(page.locator(button)).to_have_text(re.compile("Copied|已复制"))
    return page.evaluate("navigator.clipboard.readText()").replace("\r\n", "\n")


def hold_second_batch(page):
    """Return a list, which gets the second request to /predict in place of the server."""
    seen, held = [], []

    def handle(route):
        seen.append(route)
        held.append(route) if len(seen) == 2 else route.continue_()

    page.route("**/predict", handle)
    return held


def test_a_newcomer_gets_scores_and_an_example_on_a_phone(trained, home):
    page = home(trained[0], "zh-CN", 375)
    assert "在验证集的" in page.text_content("#verdict")
    assert not ENGLISH_PROSE.search(page.inner_text("main"))
    page.click("#example")
    page.wait_for_selector(".answer .look")
    assert page.is_hidden("#problem")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_every_line_is_answered_and_copied_and_a_doubtful_one_is_marked(translator, home):
    page, lines = home(translator), [*SOURCES, "Where is <b>the</b> station?"]
    wanted = translator.predict(lines)
    ask(page, "\n\n".join(lines))
    expect(page.locator(".output")).to_have_text(wanted)
    assert page.locator(".doubtful .asked").all_inner_texts()[-1:] == lines[-1:]
    assert page.locator(".doubtful").count() < 10
    assert copy(page, "#answers > .remarks .copy") == "\n\n".join(wanted)
    # A page that comes from another computer has no `navigator.clipboard`.
    page.evaluate("navigator.clipboard.writeText = undefined")
    assert copy(page, ".answer .copy >> nth=3") == wanted[3]


def test_looking_inside_is_asked_for_and_lets_a_long_job_go_on(translator, home):
    page, asked = home(translator), []
    page.on("request", lambda request: asked.append(request.url))
    held = hold_second_batch(page)
    ask(page, "\n".join(["12345", *SOURCES]))
    expect(page.locator(".count")).to_have_text("64 of 71 answered")
    assert not any("inspect" in url for url in asked)
    assert look_inside(page, 3) == translator.predict(SOURCES[2])[0]
    held[0].continue_()
    expect(page.locator(".answer")).to_have_count(71)
    with page.expect_download() as saved:
        page.frame_locator("#inside iframe").locator(".save").first.click()
    assert saved.value.suggested_filename.endswith(".svg")
    assert look_inside(page, 0) == "12345"
    assert "--raw" not in page.frame_locator("#inside iframe").locator("main").inner_text()
    assert page.is_hidden("#problem")


def test_the_switch_changes_all_that_is_shown_and_is_remembered(translator, home):
    page = home(translator, "zh-TW", languages="zh,en")
    ask(page, "Where is the station?")
    expect(page.locator(".answer")).to_contain_text("不是这个模型的源语言")
    assert "把中文翻译成英语" in page.inner_text("#introduction")
    page.select_option("#language", "en")
    assert "not in the language" in page.inner_text(".answer")
    assert "translates Chinese into English" in page.inner_text("#introduction")
    assert page.get_attribute("[name=text]", "placeholder").startswith("For example")
    assert page.input_value("[name=text]") == "Where is the station?"
    page.reload()
    assert page.inner_text("#go") == "Run"
    assert home(translator, "fr-FR").inner_text("#go") == "Run"
    assert home(translator, "fr-FR", lang="zh").inner_text("#go") == "运行"


def test_the_example_loses_nothing(translator, home):
    page = home(translator)
    ask(page, "我有一只猫。")
    page.wait_for_selector(".output")
    page.click("#example")
    expect(page.locator("#example-answers .output")).to_have_count(3)
    assert page.input_value("[name=text]") == "我有一只猫。"
    assert page.locator("#answers .output").all_inner_texts() == ["I have a cat."]


def test_two_lines_are_one_prompt_and_the_options_are_those_of_predict(run_of, home):
    run, prompt = run_of("lm")[0], "我有一只猫。\n我"
    page = home(run)
    page.click("#options summary")
    page.fill("[name=max_new_tokens]", "7000")
    page.fill("[name=seed]", "3")
    page.uncheck("[name=cache]")
    ask(page, prompt)
    expect(page.locator("#problem")).to_contain_text("“New tokens” must be a whole number from 0")
    page.fill("[name=max_new_tokens]", "7")
    ask(page, prompt)
    page.wait_for_selector(".output")
    assert page.locator(".output").all_text_contents() == run.predict(
        [prompt], max_new_tokens=7, seed=3
    )


def test_each_word_stands_with_its_tag(run_of, home):
    run = run_of("tag")[0]
    page = home(run)
    ask(page, " we  may go")
    expect(page.locator(".tagged span span")).to_have_text(["we", "may", "go"])
    assert [page.locator(".tagged small").all_inner_texts()] == run.predict(["we may go"])


def test_a_fixed_csv_is_asked_for_again_and_gets_a_chart_and_a_table(run_of, home, tmp_path):
    run, path = run_of("forecast")[0], tmp_path / "sales.csv"
    readings(20, 2).to_csv(path, index=False)
    page = home(run)
    assert "time, load, heat" in page.inner_text("#introduction")
    page.set_input_files("[name=files]", path)
    page.click("#go")
    expect(page.locator("#problem")).to_contain_text("sales.csv has 20 rows")

    readings(60, 2).drop(index=[40, 41]).to_csv(path, index=False)
    page.click("#go")
    expect(page.locator("#problem")).to_contain_text("Choose the file again")
    page.set_input_files("[name=files]", path)
    page.click("#go")
    assert page.inner_text(".answer .notice").startswith("sales.csv: 2 rows missing")
    (rows,) = run.predict([path])
    cells = [float(text) for text in page.locator(".answer td").all_inner_texts()]
    assert cells == [value for row in rows for value in [*row.values()][1:]]
    line = page.locator(".answer figure path[fill=none]").get_attribute("d")
    assert line.count("L") == len(rows) - 1


def test_a_slow_question_can_be_cancelled_or_overtaken(translator, home, monkeypatch):
    release, predict = threading.Event(), toushi.Predictor.predict_batch
    monkeypatch.setattr(
        toushi.Predictor, "predict_batch", lambda *x: release.wait(60) and predict(*x)
    )
    page = home(translator)
    ask(page, "我爱吃苹果。")
    page.click(".cancel:visible")
    assert page.locator(".cancel:visible").count() == 0
    ask(page, "他们明天会在北京喝咖啡。")
    ask(page, "我有一只猫。")
    release.set()
    expect(page.locator(".output")).to_have_text(["I have a cat."])
    assert page.is_hidden("#problem")


def test_an_error_far_down_a_long_list_is_in_sight(translator, home):
    page = home(translator, width=375)
    held = hold_second_batch(page)
    ask(page, "\n".join(SOURCES))
    page.locator(".answer").nth(63).scroll_into_view_if_needed()
    held[0].fulfill(status=429, json={})
    expect(page.locator("#problem", has_text="busy")).to_be_in_viewport(ratio=1)
    assert page.inner_text(".count") == "64 of 70 answered"


def test_a_failure_is_told_plainly_and_the_page_recovers(translator, home):
    page = home(translator)
    failures = {
        "does not answer": lambda route: route.abort(),
        "cannot take this input": lambda route: route.fulfill(status=422, json={"detail": []}),
        "could not answer": lambda route: route.fulfill(status=500, body="Internal Server Error"),
    }
    for message, failure in failures.items():
        page.route("**/predict", failure, times=1)
        ask(page, "我有一只猫。")
        page.locator("#problem:visible", has_text=message).wait_for()
    ask(page, "猫\n" + "猫" * 10_001)
    page.locator("#problem:visible", has_text="Line 2 has over 10,000").wait_for()
    page.route("**/predict", lambda route: None, times=1)  # it hangs, and has no pulse
    page.route("**/health", lambda route: route.abort(), times=1)
    ask(page, "我有一只猫。")
    page.locator("#problem:visible", has_text="does not answer").wait_for()
    ask(page, "我有一只猫。")
    expect(page.locator(".output")).to_have_text("I have a cat.")
