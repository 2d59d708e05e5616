import json
from pathlib import Path

import pytest


@pytest.fixture
def doctor(cli, tmp_path):
    """Examines a file of `pasted/`, after some changes to its text."""

    def examined(target, kind, *flags, changes=None):
        name, _, rest = target.partition(":")
        source = (Path(__file__).with_name("pasted") / name).read_text()
        for old, new in (changes or {}).items():
            assert old in source
            source = source.replace(old, new)
        (tmp_path / name).write_text(source)
        flags = ["--kind", kind, "--vocab-size", 50, "--json", *flags]
        result = cli("doctor", f"{tmp_path / name}:{rest}", *flags)
        if result.code == 2:
            return result.err
        found = json.loads(result.out)
        notes = {f"note: {note['code']}": note["evidence"] for note in found["notes"]}
        return {x["code"]: f"{x['evidence']} {x['fix']}" for x in found["findings"]} | notes

    return examined


@pytest.mark.parametrize("name", ["GPT", "model", "GPT()"])
def test_a_file_that_trains_neither_trains_nor_saves(doctor, tmp_path, name):
    assert doctor(f"characters.py:{name}", "causal") == {}
    assert not (tmp_path / "weights.pt").exists()


def test_missing_data_matters_only_if_the_model_needs_it(doctor):
    unread = {"model = GPT()": "text = open('no such file').read()"}
    assert doctor("characters.py:GPT", "causal", changes=unread) == {}
    needed = {
        "vocab_size, block_size, n_embd, n_head = 50": "1 / 0\nvocab_size, block_size, n_embd, n_head = size"
    }
    assert "ZeroDivisionError" in doctor("characters.py:GPT", "causal", changes=needed)


def test_an_argument_that_cannot_be_known_is_asked_for(doctor):
    changes = {"__init__(self):": "__init__(self, config):"}
    assert 'GPT(config=...)"' in doctor("characters.py:GPT", "causal", changes=changes)
