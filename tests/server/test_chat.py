"""A conversation: the route, and the page in a browser."""

import json
import threading

import pytest
from playwright.sync_api import expect

from toushi import Predictor
from toushi.models.outputs import Reply

SKY = {"role": "user", "content": "tell me the sky?"}
BLUE = {"role": "assistant", "content": "It is blue."}


@pytest.fixture
def chat(run_of):
    return run_of("chat")[0]


@pytest.fixture
def slow_reply(monkeypatch):
    """Each answer is one part, and a second after this event is set."""
    release = threading.Event()

    def parts():
        yield "<b>One</b>"
        release.wait(60)
        yield " two"

    monkeypatch.setattr(Predictor, "reply", lambda *_, **__: Reply(parts(), [], [0], [0]))
    yield release
    release.set()


def read_lines(answer):
    *parts, last = map(json.loads, answer.text.splitlines())
    return "".join(part["text"] for part in parts), last


def send(page, text):
    """Return the messages that the server gets."""
    page.fill("[name=text]", text)
    with page.expect_request("**/chat") as sent:
        page.keyboard.press("Enter")
    return sent.value.post_data_json["messages"]


def test_the_route_answers_as_chat_does_and_forgets_what_does_not_fit(chat, serve):
    client, long = serve(chat), [SKY, BLUE] * 400 + [SKY]
    found = read_lines(client.post("/chat", json={"messages": [SKY]}))
    assert found == (chat.chat([SKY]), {"notices": [], "forgotten": 0})

    text, last = read_lines(client.post("/chat", json={"messages": long}))
    kept = long[last["forgotten"] :]
    assert text == chat.chat(kept)
    assert chat.reply(kept, forget=True).forgotten == 0
    assert chat.reply([SKY, BLUE, *kept], forget=True).forgotten == 2

    _, last = read_lines(
        client.post("/chat?lang=zh", json={"messages": [SKY], "max_new_tokens": 1})
    )
    assert "被截断" in last["notices"][0]
    assert client.post("/chat", json={"messages": [BLUE]}).status_code == 400
    assert client.post("/chat", json={"messages": [SKY], "system": "a"}).status_code == 422


@pytest.mark.slow
def test_the_page_holds_a_conversation_and_starts_a_new_one(chat, home):
    page, asked = home(chat), []
    page.on("request", lambda request: asked.append(request.url))
    assert send(page, SKY["content"]) == [SKY]
    expect(page.locator(".look")).to_have_count(1)
    assert page.inner_text(".output") == BLUE["content"]
    assert send(page, "grass\nsky?") == [SKY, BLUE, {"role": "user", "content": "grass\nsky?"}]
    expect(page.locator(".look")).to_have_count(2)

    send(page, "sky " * 99)
    expect(page.locator("#problem")).to_contain_text("Shorten it")
    assert page.input_value("[name=text]") == "sky " * 99
    assert page.locator(".question").count() == 2
    assert not any("inspect" in url for url in asked)

    for count in range(3, 7):
        sent = send(page, SKY["content"])
        expect(page.locator(".look")).to_have_count(count)
    assert len(sent) < 11
    assert page.locator(".notice", has_text="forgets the oldest").count() == 1

    page.click("#new")
    assert send(page, SKY["content"]) == [SKY]
    page.click(".look")
    assert page.frame_locator("#inside iframe").locator("#output").inner_text() == BLUE["content"]


@pytest.mark.slow
def test_an_answer_shows_as_it_comes_stays_text_and_can_be_stopped(chat, home, slow_reply):
    page = home(chat, width=375)
    send(page, "<i>hello</i>")
    expect(page.locator(".output")).to_have_text("<b>One</b>")
    assert page.inner_text(".question") == "<i>hello</i>"
    page.click(".cancel:visible")
    expect(page.locator(".notice", has_text="stopped")).to_be_visible()
    slow_reply.set()
    assert send(page, "again")[1] == {"role": "assistant", "content": "<b>One</b>"}
    expect(page.locator(".output")).to_have_text(["<b>One</b>", "<b>One</b> two"])
    assert page.is_hidden("#problem")


@pytest.mark.slow
def test_enter_sends_nothing_while_an_input_method_composes(chat, home):
    page = home(chat, "zh-CN")
    page.focus("[name=text]")
    keyboard = page.context.new_cdp_session(page)
    keyboard.send("Input.imeSetComposition", {"text": "ni", "selectionStart": 2, "selectionEnd": 2})
    keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter"})
    keyboard.send("Input.insertText", {"text": "你"})
    # Safari's order: the composition has ended, and the key still belongs to it.
    page.dispatch_event("[name=text]", "keydown", {"key": "Enter", "keyCode": 229})
    page.keyboard.press("Shift+Enter")
    assert page.input_value("[name=text]") == "你\n"
    page.keyboard.press("Enter")
    expect(page.locator(".question")).to_have_text("你")
