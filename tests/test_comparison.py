import json

import numpy as np
import pytest
import torch
from samples import grammar_pairs, write_pairs
from scipy import stats

import toushi
from toushi.comparison import paired_bootstrap
from toushi.models.outputs import Outcome, Outcomes


def outcomes(scores):
    return Outcomes("mean", {n: Outcome("", "", "", x, (x, 1)) for n, x in enumerate(scores)})


@pytest.mark.parametrize("gain", [0.0, 0.1, 0.2])
def test_the_p_value_is_near_that_of_a_paired_t_test(gain):
    generator = np.random.default_rng(1)
    a = generator.normal(0, 5, 300)
    b = a + generator.normal(gain, 1, 300)
    result, expected = (
        paired_bootstrap(outcomes(a), outcomes(b), False),
        stats.ttest_rel(a, b).pvalue,
    )
    assert result["p_value"] == pytest.approx(expected, abs=0.03)
    assert result["significant"] == (expected < 0.05)


def test_a_few_examples_prove_nothing():
    assert not paired_bootstrap(outcomes([0] * 3), outcomes([1] * 3), False)["significant"]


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
    assert "paired bootstrap" in cli("compare", translator.path, other, data).out
    assert "cannot be compared" in cli("compare", other, run_of("lm")[0].path, data).err
