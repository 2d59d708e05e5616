"""The model learns the corrections in a process of its own."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import own_layers
import psutil
import pytest
from samples import snapshot, write_pairs

import toushi

pytestmark = pytest.mark.slow

CAT, KITTEN = "我有一只猫。", "I have a kittén."


@pytest.fixture
def without_learning():
    """Here the servers do learn."""


def confirm(client, target):
    return client.post("/corrections", json={"source": CAT, "target": target}).json()


def translate(client, text):
    return client.post("/predict", json={"inputs": [text]}).json()["outputs"][0]


def wait_until_learned(client):
    for _ in range(2400):
        if not (status := client.get("/corrections").json())["learning"]:
            return status
        time.sleep(0.1)
    pytest.fail("It is still learning.")


def ask_the_model(client):
    """A completion that has left the memory's translation comes from the weights."""
    return client.post("/complete", json={"input": CAT, "prefix": " I have"}).json()["completion"]


@contextmanager
def serve_until_killed(*arguments):
    command = [sys.executable, "-m", "toushi", "serve", *arguments, "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            address = re.search(r"http://\S+", server.stderr.readline())[0]
            yield httpx.Client(base_url=address, timeout=60, trust_env=False)
        finally:
            server.kill()
        # The pipe closes only when the process that learns has ended too.
        assert "Traceback" not in server.stderr.read()


def test_a_killed_server_learns_its_latest_corrections_again(translator, serve, tmp_path, capfd):
    before = snapshot(translator.path)
    path = tmp_path / "c.tmx"
    terms = write_pairs(tmp_path / "terms.tsv", [("狗", "hound")])
    with serve_until_killed(translator.path, "--corrections", path) as client:
        started = confirm(client, "I have a lion.")
        assert started["learning"]
        assert wait_until_learned(client)["version"] != started["version"]
        assert ask_the_model(client) == " a lion."
        confirm(client, KITTEN)

    client = serve(translator, corrections=path, glossary=terms)
    assert translate(client, CAT) == KITTEN
    wait_until_learned(client)
    assert ask_the_model(client) == " a kittén."
    assert translate(client, "他喜欢喝茶。") == "He likes to drink tea."
    assert "hound" in translate(client, "我有一只狗。")
    write_pairs(terms, [("狗", "puppy dog")])
    assert "puppy dog" in translate(client, "我有一只狗。")
    assert ask_the_model(client) == " a kittén."
    assert client.post("/inspect", json={"inputs": ["他有一只猫。"]}).is_success
    assert (snapshot(translator.path), translator.predict(CAT)) == (before, ["I have a cat."])

    (student,) = (x for x in psutil.Process().children() if "student" in " ".join(x.cmdline()))
    student.kill()
    confirm(client, "I have a tiger.")
    wait_until_learned(client)
    assert translate(client, CAT) == "I have a tiger."
    assert "stopped learning" in capfd.readouterr().err


def test_a_run_with_layers_of_its_own_learns_too(translator, pairs_file, serve, tmp_path):
    modify = f"{Path(__file__).parents[2] / 'examples/sliding_window.py'}:sliding_window"
    settings = {"init": translator.path, "modify": modify, "steps": 1, "lr": 1e-5}
    run = toushi.train("translate", pairs_file, out=tmp_path / "run", **settings)
    client = serve(run, corrections=tmp_path / "c.tmx")
    confirm(client, "I have a lion.")
    wait_until_learned(client)
    assert ask_the_model(client) == " a lion."

    as_function = toushi.load(run.path, modify=own_layers.example("sliding_window"))
    with pytest.raises(toushi.InputError, match="another process"):
        serve(as_function, corrections=tmp_path / "other.tmx")
