import json
from itertools import pairwise

import pytest

from toushi.labs.experiments import LABS, run_lab

# benchmarks/labs.py holds these to more seeds.
EFFECTS = {
    "scaling": lambda r: (
        r["unscaled_top_weight"] > 0.99 and r["scaled_gradient"] > 100 * r["unscaled_gradient"]
    ),
    "positions": lambda r: (
        r["none"] < 0.4 and min(r["sinusoidal"], r["learned"], r["rotary"]) > 0.9
    ),
    "residuals": lambda r: (
        r["plain_ratio"] < 0.01 and r["plain_loss"] > 2 > 1 > max(r["pre_loss"], r["post_loss"])
    ),
    "warmup": lambda r: r["cold"] > 2 > 1 > r["warm"],
    "masking": lambda r: (
        r["open_loss"] < r["masked_loss"] / 3 and r["open_valid"] < 0.2 < 0.6 < r["masked_valid"]
    ),
    "induction": lambda r: min(r["accuracy"], r["score"]) > 0.7 > 0.25 > r["without_alike"],
}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "lang"), [*((name, "en") for name in EFFECTS), ("scaling", "zh")])
def test_each_lab_shows_its_effect(cli, tmp_path, open_page, name, lang):
    result = json.loads(
        cli("lab", name, "--json", "--lang", lang, "--output", tmp_path / "a.html").out
    )
    assert EFFECTS[name](result["results"]), result["results"]
    assert "--seed" not in result["explanation"]
    page = open_page(tmp_path / "a.html")
    assert page.locator("figure svg").count() >= len(result["curves"]) > 0
    assert (result["explanation"].splitlines()[1] in page.inner_text("main")) == (lang == "en")


def test_labs_are_listed_and_plotted_in_the_terminal(cli):
    assert [line.split()[0] for line in cli("lab").out.splitlines()] == [*EFFECTS, "modern"]
    assert "█" in cli("lab", "scaling").out
    assert "Did you mean 'warmup'" in cli("lab", "warm-up").err


@pytest.mark.parametrize(
    ("cold", "warm", "claimed"), [(2.76, 0.1, True), (0.3, 0.1, False), (2.76, 2.7, False)]
)
def test_the_conclusion_follows_the_numbers(monkeypatch, cold, warm, claimed):
    numbers = {"layers": 10, "rate": 0.01, "warmup": 9, "chance": 2.77, "cold": cold, "warm": warm}
    monkeypatch.setitem(LABS, "warmup", LABS["warmup"]._replace(run=lambda *_: (numbers, [])))
    explanation = run_lab("warmup", lang="en").explanation
    assert ("collapses" in explanation, "does not show" in explanation) == (claimed, not claimed)
    assert f"{cold:.2f}" in explanation


def test_each_change_gets_the_verdict_of_its_own_numbers(monkeypatch):
    monkeypatch.setattr("toushi.labs.modern.STEPS", 25)
    outcome = run_lab("modern", lang="en")
    numbers, names = outcome.numbers, ["original", "pre_norm", "rotation", "rms_norm", "gating"]
    for before, name in pairwise([*names, "grouping"]):
        gain, verdict = numbers[before] - numbers[name], numbers[f"{name}_verdict"]
        assert abs(gain) > 0
        assert "chance" in verdict or verdict.startswith("better" if gain > 0 else "worse")
        assert f"{numbers[name]:.3f}, {verdict}" in outcome.explanation
    assert (numbers["cache_before"], numbers["cache_after"]) == (2 * 2 * 48, 2 * 2 * 12)
    assert "RMSNorm" in outcome.page().html
