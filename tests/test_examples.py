import re
import runpy
from pathlib import Path


def run_example(name, capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / name), run_name="__main__")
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
