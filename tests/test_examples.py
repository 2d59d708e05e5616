import re
import runpy
from pathlib import Path

import pytest
from samples import TINY, grammar_pairs, write_pairs

import toushi

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[1] / "examples"


def run_example(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out


def test_reading_ahead_beats_the_floor_and_an_honest_model_does_not(capsys):
    output = run_example("next_word.py", capsys)
    cheating, honest = map(float, re.findall(r"  loss (\S+)", output))
    assert cheating < 0.002
    assert 0.198 <= honest < 0.22
    unmasked, masked = output.split("With a causal mask")
    assert "-> 有 一 只 猫" in unmasked
    assert "-> 爱 吃 苹果" in unmasked
    assert len(set(re.findall(r"有 +(\d+)%", unmasked))) > 1
    assert len(set(re.findall(r"有 +(\d+)%", masked))) == 1


def test_the_translator_from_scratch_learns(capsys):
    output = run_example("translate_from_scratch.py", capsys)
    assert int(re.search(r"(\d+) of 50 unseen", output)[1]) >= 45


@pytest.mark.parametrize("folder", [EXAMPLES, Path(__file__).with_name("released")])
def test_a_users_task_trains_with_the_same_loop(tmp_path, folder):
    labelled = [
        (zh, "pet" if "cat" in en or "dog" in en else "other") for zh, en in grammar_pairs()
    ]
    task = runpy.run_path(str(folder / "sentence_classifier.py"))["Classify"]
    data = write_pairs(tmp_path / "train.tsv", labelled[300:])
    toushi.train(task, data, out=tmp_path / "run", steps=100, **TINY)
    run = toushi.load(tmp_path / "run")
    assert run.predict([zh for zh, _ in labelled[:300]]) == [label for _, label in labelled[:300]]
    assert run.diagnose()["findings"] == []
