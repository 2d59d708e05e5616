import re
import runpy
from pathlib import Path


def run_example(name, capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


def test_the_translator_from_scratch_learns(capsys):
    output = run_example("translate_from_scratch.py", capsys)
    assert int(re.search(r"(\d+) of 50 unseen", output)[1]) >= 45
