import io
import sys
from collections import namedtuple

import pytest
import torch
from hypothesis import settings
from samples import TINY, grammar_pairs, write_pairs

import toushi
from toushi.cli.main import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)  # the tests run in two processes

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
