import subprocess
import sys
from pathlib import Path
from typing import get_type_hints

import numpy as np
import pytest

import toushi
from toushi.tasks import options_for, settings_for


def test_help_shows_only_a_tasks_own_flags_and_loads_no_torch(cli):
    shown = cli("train", "translate", "--help").out
    assert "--max-length N" in shown
    assert [word for word in ("None", "--horizon", "--stem", "--freeze") if word in shown] == []
    assert "--horizon" in cli("train", "--help").out
    program = """
import sys, toushi.cli.main
toushi.cli.main.main(["train", "translate", "--help", "--lang", "zh"])
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


def test_help_on_a_run_shows_only_its_flags(cli, translator):
    shown = cli("predict", translator.path, "--help").out
    assert ("--beam" in shown, "--top-k" in shown) == (True, False)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"steps": 1.5}, "--steps must be a whole number, not 1.5."),
        ({"steps": True}, "--steps must be a whole number, not True."),
        ({"steps": 0}, "--steps must be above 0, not 0."),
        ({"lr": "fast"}, "--lr must be a number, not 'fast'."),
        ({"clip": -1}, "--clip must be 0 or more, not -1."),
        ({"d_model": 1}, "--d-model must be from 2 to 16,384, not 1."),
        ({"bias": 1}, "--bias must be true or false, not 1."),
        ({"norm": "pree"}, "Unknown --norm 'pree'. Did you mean 'pre'?"),
        ({"dropuot": 0}, "Unknown setting 'dropuot'. Did you mean 'dropout'?"),
        ({"horizon": 3}, "--horizon does not apply to the task 'translate'. Leave it out."),
    ],
)
def test_a_wrong_value_is_told_in_plain_words(values, message):
    with pytest.raises(toushi.InputError) as caught:
        settings_for("translate", "train", values)
    assert str(caught.value) == message


def test_python_callers_may_give_paths_lists_and_numpys_numbers():
    values = {"init": Path("a"), "columns": [2, 1], "steps": np.int64(3), "lr": np.float32(0.5)}
    given = settings_for(
        "translate", "train", values | {"seasons": True, "clip": None}
    ).given_values()
    assert given == {"init": "a", "columns": "2,1", "steps": 3, "lr": 0.5}
    assert (type(given["steps"]), type(given["lr"])) == (int, float)


def test_a_layer_option_reaches_the_variant_the_architecture_and_the_flags():
    flags = {option.name for option in options_for("translate", "train")}
    assert get_type_hints(toushi.nn.Variant).items() <= get_type_hints(toushi.Architecture).items()
    shape = toushi.Architecture(
        d_model=8,
        n_heads=2,
        d_ff=16,
        inner_dropout=True,
        norm="post",
        positions="learned",
        activation="gelu",
    )
    assert {"norm", "positions", "activation", "bias", "inner_dropout"} <= flags
    assert shape.variant == toushi.nn.Variant("post", "learned", "gelu", False, True)
