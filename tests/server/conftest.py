import socket
import threading

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect

from toushi.server.app import build_app
from toushi.server.corrections.teacher import Teacher


@pytest.fixture(autouse=True)
def without_learning(monkeypatch):
    """The process that learns takes seconds to start, and changes the answers."""
    monkeypatch.setattr(Teacher, "start", lambda *_: None)


@pytest.fixture
def serve():
    running = []

    def client_of(run, lang="en", **options):
        listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        server = uvicorn.Server(
            uvicorn.Config(build_app(run, lang, **options), log_level="warning")
        )
        running.append((server, threading.Thread(target=server.run, args=([listener],))))
        running[-1][1].start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        client = httpx.Client(base_url=address, timeout=60, trust_env=False)
        client.service = server.config.app.state.service
        return client

    yield client_of
    for server, thread in running:
        server.should_exit = server.force_exit = True
        thread.join()
        server.config.app.state.service.close()


@pytest.fixture
def home(serve, open_page):
    """Serves a run, and opens its page. A translator's shows the form, unless `editor` is set.

    `options` are those of `serve`.
    """
    expect.set_options(timeout=30_000)

    def opened(run, locale="en-US", width=1280, lang=None, editor=False, **options):
        address = str(serve(run, lang, **options).base_url)
        permissions = ["clipboard-read", "clipboard-write"]
        page = open_page(address, width, locale=locale, permissions=permissions)
        if run.info.translates and not editor:
            page.click("[href='#sentences']")
            page.wait_for_selector("#go")
        return page

    return opened
