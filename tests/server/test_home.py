import re
import threading

import pytest
from samples import grammar_pairs, readings

import toushi

pytestmark = pytest.mark.slow


@pytest.fixture
def home(serve, open_page):
    return lambda run, lang="en", width=1280: open_page(str(serve(run, lang).base_url), width)


def ask(page, text):
    page.fill("[name=text]", text)
    page.keyboard.press("Control+Enter")


def inspected(page):
    return page.frame_locator("#inside iframe").locator("#output").inner_text()


def test_a_newcomer_gets_scores_and_an_example_on_a_phone(trained, home):
    page = home(trained[0], "zh", 375)
    assert "在验证集的" in page.inner_text("#verdict")
    assert not re.search(r"[a-z]+ [a-z]+ [a-z]+", page.inner_text("main"))
    page.click("#example")
    page.frame_locator("#inside iframe").locator("#cells").wait_for()
    assert page.locator(".answer").count() > 0
    assert page.is_hidden("#problem")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_every_line_is_answered_and_a_doubtful_one_is_marked(translator, home):
    page, lines = home(translator, "zh"), [source for source, _ in grammar_pairs()[:70]]
    lines.append("Where is <b>the</b> station?")
    ask(page, "\n\n".join(lines))
    inspected(page)
    assert page.locator(".output").all_inner_texts() == translator.predict(lines)
    assert page.locator(".doubtful .asked").all_inner_texts()[-1:] == lines[-1:]
    assert "不是这个模型的源语言" in page.locator(".answer").last.inner_text()
    assert page.locator(".doubtful").count() < 10
    page.locator(".look").nth(3).click()
    assert [inspected(page)] == translator.predict(lines[3:4])


def test_the_options_are_those_of_predict(run_of, home):
    run = run_of("lm")[0]
    page = home(run)
    page.fill("[name=max_new_tokens]", "7")
    page.fill("[name=seed]", "3")
    page.uncheck("[name=cache]")
    ask(page, "我")
    (wanted,) = run.predict(["我"], max_new_tokens=7, seed=3)
    assert inspected(page) == page.inner_text(".output") == wanted


def test_each_word_stands_with_its_tag(run_of, home):
    run = run_of("tag")[0]
    page = home(run)
    ask(page, " we  may go")
    inspected(page)
    assert page.locator(".tagged span span").all_inner_texts() == ["we", "may", "go"]
    assert [page.locator(".tagged small").all_inner_texts()] == run.predict(["we may go"])


def test_a_csv_gets_a_chart_a_table_and_its_notices(run_of, home, tmp_path):
    run, path = run_of("forecast")[0], tmp_path / "sales.csv"
    readings(60, 2).drop(index=[40, 41]).to_csv(path, index=False)
    page, (rows,) = home(run), run.predict([path])
    page.set_input_files("[name=files]", path)
    page.click("#go")
    assert page.inner_text(".answer .notice").startswith("sales.csv: 2 rows missing")
    cells = [float(text) for text in page.locator(".answer td").all_inner_texts()]
    assert cells == [value for row in rows for value in [*row.values()][1:]]
    assert (
        page.locator(".answer figure path[fill=none]").get_attribute("d").count("L")
        == len(rows) - 1
    )


def test_a_slow_question_can_be_cancelled_or_overtaken(translator, home, monkeypatch):
    release, explain = threading.Event(), toushi.Predictor.explain
    monkeypatch.setattr(toushi.Predictor, "explain", lambda *x: release.wait(60) and explain(*x))
    page = home(translator)
    ask(page, "我爱吃苹果。")
    page.wait_for_selector(".output")
    page.click("#cancel")
    assert page.inner_text("#problem:visible") == "Cancelled."
    ask(page, "他们明天会在北京喝咖啡。")
    ask(page, "我有一只猫。")
    release.set()
    assert [inspected(page)] == page.locator(".output").all_inner_texts() == ["I have a cat."]
    assert page.is_hidden("#problem")


def test_a_failure_is_told_plainly_and_the_page_recovers(translator, home):
    page = home(translator)
    failures = {
        "does not answer": lambda route: route.abort(),
        "cannot take this input": lambda route: route.fulfill(status=422, json={"detail": []}),
        "could not answer": lambda route: route.fulfill(status=500, body="Internal Server Error"),
    }
    for message, failure in failures.items():
        page.route("**/predict*", failure, times=1)
        ask(page, "我有一只猫。")
        page.locator("#problem:visible", has_text=message).wait_for()
    ask(page, "猫\n" + "猫" * 10_001)
    page.locator("#problem:visible", has_text="Line 2 has over 10,000").wait_for()
    page.route("**/predict*", lambda route: None, times=1)  # it hangs, and has no pulse
    page.route("**/health", lambda route: route.abort(), times=1)
    ask(page, "我有一只猫。")
    page.locator("#problem:visible", has_text="does not answer").wait_for()
    ask(page, "我有一只猫。")
    assert inspected(page) == "I have a cat."
