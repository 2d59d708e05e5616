import io
import os
import shutil
import sys
from collections import namedtuple
from functools import cache

import pytest
import torch
from cases import CASES
from hypothesis import settings
from samples import TINY, grammar_pairs, write_pairs

import toushi
from toushi.cli.main import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)  # the tests run in two processes
os.environ["OMP_NUM_THREADS"] = "1"  # and so must the commands that they start

Result = namedtuple("Result", "code out err")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsys.readouterr()
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return Result(code, *capsys.readouterr())

    return run


@pytest.fixture
def pairs_file(tmp_path):
    return write_pairs(tmp_path / "pairs.tsv", grammar_pairs()[:200])


@pytest.fixture(scope="session")
def translator(tmp_path_factory):
    """Trained on all but the first 200 pairs of the grammar."""
    folder = tmp_path_factory.mktemp("translator")
    data = write_pairs(folder / "train.tsv", grammar_pairs()[200:])
    return toushi.train("translate", data, out=folder / "run", steps=250, batch_tokens=512, **TINY)


@pytest.fixture(scope="session")
def run_of(tmp_path_factory):
    """A task's name gives a trained run and its case, made once."""

    @cache
    def made(task):
        folder = tmp_path_factory.mktemp(task)
        case = CASES[task](folder)
        settings = TINY | case.settings
        return toushi.train(task, case.train, out=folder / "run", steps=200, **settings), case

    return made


@pytest.fixture(params=CASES)
def trained(request, run_of):
    return run_of(request.param)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def open_page(browser):
    """Opens a file or an address, and fails the test on a script error or a request elsewhere."""
    faults, context = [], browser.new_context()

    def opened(place, width=1280):
        address = place if isinstance(place, str) else place.as_uri()
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", faults.append)
        allowed = (address, "data:", "blob:")
        page.on("request", lambda r: r.url.startswith(allowed) or faults.append(r.url))
        page.goto(address)
        return page

    yield opened
    context.close()
    assert faults == []
