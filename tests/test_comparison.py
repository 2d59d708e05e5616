import json

import numpy as np
import pytest
import torch
from samples import grammar_pairs, write_pairs
from scipy import stats

import toushi
from toushi.comparison import significance
from toushi.comparison.significance import compare_outcomes
from toushi.models.outputs import Outcome, Outcomes


def outcomes(scores):
    return Outcomes("mean", {n: Outcome("", "", "", x, (x, 1)) for n, x in enumerate(scores)})


def compare_scores(first, second):
    return compare_outcomes([*map(outcomes, first)], [*map(outcomes, second)], False)


@pytest.mark.parametrize("gain", [0.0, 0.1, 0.2])
def test_the_p_value_is_near_that_of_a_paired_t_test(gain):
    generator = np.random.default_rng(1)
    a = generator.normal(0, 5, 300)
    b = a + generator.normal(gain, 1, 300)
    result, expected = (
        compare_outcomes([outcomes(a)], [outcomes(b)], False),
        stats.ttest_rel(a, b).pvalue,
    )
    assert result["p_value"] == pytest.approx(expected, abs=0.03)
    assert result["significant"] == (expected < 0.05)


def test_a_few_examples_prove_nothing():
    for seeds in (1, 3):
        assert not compare_scores([[0] * 3] * seeds, [[1] * 3] * seeds)["significant"]


def test_with_only_seeds_to_differ_it_is_welchs_test():
    a, b = [1.0, 1.4, 0.7], [2.9, 1.8, 2.2, 3.9]
    result = compare_scores(*([[score] * 20 for score in side] for side in (a, b)))
    expected = stats.ttest_ind(b, a, equal_var=False)
    assert result["p_value"] == pytest.approx(expected.pvalue)
    assert result["interval"] == pytest.approx(list(expected.confidence_interval()))
    assert result["seed_scores"] == [pytest.approx(a), pytest.approx(b)]


def test_a_single_run_is_taken_to_vary_as_the_other_side_does():
    a, b = [1.0, 1.4, 0.7], [2.9]
    result = compare_scores(*([[score] * 20 for score in side] for side in (a, b)))
    assert result["p_value"] == pytest.approx(stats.ttest_ind(b, a).pvalue)


def test_with_only_examples_to_differ_it_is_near_a_paired_t_test():
    generator = np.random.default_rng(1)
    a = generator.normal(0, 5, 300)
    b = a + generator.normal(0.2, 1, 300)
    result = compare_scores([a] * 3, [b] * 3)
    assert result["p_value"] == pytest.approx(stats.ttest_rel(a, b).pvalue, abs=0.02)


def test_seeds_that_tie_by_luck_prove_nothing():
    """Each run of one side gets one example wrong, and each of the other side two."""
    wrong = np.eye(100)
    assert compare_scores(wrong[:3], wrong[3:6] + wrong[6:9])["p_value"] > 0.05


@pytest.mark.parametrize(("gain", "fewest", "most"), [(0, 0, 5), (5, 54, 60)])
def test_false_alarms_are_rare_and_a_large_gain_is_found(monkeypatch, gain, fewest, most):
    """Seeds, examples and their interplay all vary. A run's score has a deviation of 1."""
    monkeypatch.setattr(significance, "RESAMPLES", 50)
    generator = np.random.default_rng(0)

    def draw_side(mean):
        seeds = generator.normal(mean, 0.8, (3, 1))
        return seeds + generator.normal(0, 2, 25) + generator.normal(0, 3, (3, 25))

    found = sum(compare_scores(draw_side(0), draw_side(gain))["significant"] for _ in range(60))
    assert fewest <= found <= most


@pytest.mark.slow
def test_every_task_tells_a_spoilt_run_from_itself(trained):
    run, case = trained
    same = toushi.compare(run, run.path, case.test)
    assert (same["significant"], same["difference"], same["examples"]) == (False, 0, [])
    metrics = run.evaluate(case.test)["metrics"]
    if run.task not in ("lm", "forecast"):  # theirs are taken over stretches
        assert same["scores"][0] == pytest.approx(metrics[same["metric"]])
    spoilt = toushi.load(run.path)
    for parameter in [*spoilt.model.parameters(), getattr(spoilt.model, "ridge", torch.ones(1))]:
        parameter.data.normal_(std=0.3)
    spoilt.path = "spoilt"
    result = toushi.compare(spoilt, run, case.test)
    assert result["better"] == str(run.path)
    assert result["significant"] == (result["count"] >= 10)


def test_the_command_shows_where_two_runs_differ_most(cli, translator, run_of, tmp_path):
    data, other = write_pairs(tmp_path / "a.tsv", grammar_pairs()[:30]), run_of("translate")[0].path
    result = json.loads(cli("compare", translator.path, other, data, "--json").out)
    gaps = [abs(a - b) for a, b in (example["scores"] for example in result["examples"])]
    assert gaps == sorted(gaps, reverse=True)
    assert "paired bootstrap" in result["verdict"]
    assert "a seed may explain" in cli("compare", translator.path, other, data).out
    assert "cannot be compared" in cli("compare", other, run_of("lm")[0].path, data).err
