import gc
import io
import os
import pickle
import shutil
import sys
from collections import namedtuple
from functools import cache, partial

import pytest
import torch
from cases import CASES
from filelock import FileLock
from hypothesis import settings
from samples import TINY, grammar_pairs, write_pairs

import toushi
from toushi.cli.main import main
from toushi.cli.process import keep_freed_memory

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
keep_freed_memory()
gc.set_threshold(50_000)  # each full collection walks all of torch, pandas and transformers
torch.set_num_threads(1)  # the tests run in two processes
os.environ["OMP_NUM_THREADS"] = "1"  # and so must the commands that they start
# The tests expect English, whatever the developer's language is.
os.environ.update(TOUSHI_LANG="", LANGUAGE="en", LC_ALL="", LC_MESSAGES="C.UTF-8")

Result = namedtuple("Result", "code out err")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return Result(code, *capsys.readouterr())

    return run


@pytest.fixture
def pairs_file(tmp_path):
    return write_pairs(tmp_path / "pairs.tsv", grammar_pairs()[:200])


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """Calls `make(folder)` in only one of the tests' processes. All get its result."""
    root = tmp_path_factory.getbasetemp()
    root = root if worker_id == "master" else root.parent

    def made(name, make):
        with FileLock(root / f"{name}.lock"):
            if not (result := root / f"{name}.pickle").exists():
                (root / name).mkdir()
                result.write_bytes(pickle.dumps(make(root / name)))
        return pickle.loads(result.read_bytes())

    return made


@pytest.fixture(scope="session")
def translator(once):
    """Trained on all but the first 200 pairs of the grammar."""

    def train(folder):
        data = write_pairs(folder / "train.tsv", grammar_pairs()[200:])
        settings = TINY | {"steps": 250, "batch_tokens": 512}
        return toushi.train("translate", data, out=folder / "run", **settings).path

    return toushi.load(once("translator", train), device="cpu")


@pytest.fixture(scope="session")
def run_of(once):
    """A task's name gives a trained run and its case, made once."""

    def train(task, folder):
        case = CASES[task](folder)
        settings = TINY | case.settings
        return toushi.train(task, case.train, out=folder / "run", steps=200, **settings).path, case

    @cache
    def made(task):
        path, case = once(task, partial(train, task))
        return toushi.load(path, device="cpu"), case

    return made


@pytest.fixture(params=CASES)
def trained(request, run_of):
    return run_of(request.param)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    names = "chromium", "google-chrome", "chrome", "Google Chrome"  # the last two: Windows, macOS
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def open_page(browser):
    """Opens a file or an address. A script error, a request elsewhere or a breach of the content
    security policy fails the test. `settings` are those of a browser context, such as `locale`."""
    faults, contexts = [], {}

    def opened(place, width=1280, **settings):
        address = place if isinstance(place, str) else place.as_uri()
        if (key := repr(settings)) not in contexts:
            contexts[key] = browser.new_context(**settings)
        page = contexts[key].new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", faults.append)
        page.on("console", lambda x: "Content Security Policy" in x.text and faults.append(x.text))
        allowed = (address, "data:", "blob:")
        page.on("request", lambda r: r.url.startswith(allowed) or faults.append(r.url))
        page.goto(address)
        return page

    yield opened
    for context in contexts.values():
        context.close()
    assert faults == []
