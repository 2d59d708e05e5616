import re
import shutil
from pathlib import Path

import pytest
from samples import TINY, log_of, reviews, write_pairs
from scipy.stats import chi2_contingency

import toushi
from toushi.inspection.report import find_kept_step
from toushi.inspection.scores import is_within_chance, score_table
from toushi.runs.folder import RunFolder
from toushi.runs.format import Summary
from toushi.tasks import find_task

RELEASED = Path(__file__).parents[1] / "released/format-3"


@pytest.mark.parametrize(
    ("metric", "ours", "theirs", "english", "chinese"),
    [
        ("accuracy", 0.953, 0.951, "within chance", "随机误差"),
        ("accuracy", 0.951, 0.953, "within chance", "随机误差"),
        ("accuracy", 0.953, 0.9, "beats", "胜过"),
        ("accuracy", 0.9, 0.953, "loses", "输给"),
        ("accuracy", 1.0, 1.0, "equals", "打平"),
        ("bleu", 20.1, 20.0, "not tested", "没有做显著性检验"),
    ],
)
def test_only_a_lead_beyond_chance_is_a_win(metric, ours, theirs, english, chinese):
    summary = Summary({metric: ours}, {"tfidf_linear": {metric: theirs}}, count=1000)
    table = score_table(summary, find_task("classify"), "en")
    assert english in table.verdict
    assert ("beats" in table.verdict) == (english == "beats")
    assert table.has_lost == (english == "loses")
    assert chinese in score_table(summary, find_task("classify"), "zh").verdict


@pytest.mark.parametrize("count", [4, 30, 1000])
def test_chance_is_judged_as_scipy_judges_it(count):
    ours = round(0.9 * count)
    for theirs in range(0, ours, 1 + count // 100):
        p_value = chi2_contingency([[ours, count - ours], [theirs, count - theirs]]).pvalue
        assert is_within_chance(ours / count, theirs / count, count) == (p_value > 0.05)


def test_the_report_names_the_step_that_training_kept(tmp_path, capsys):
    data = write_pairs(tmp_path / "reviews.tsv", reviews(100, seed=1))
    toushi.train("classify", data, out=tmp_path / "run", steps=60, lr=0.03, lang="en", **TINY)
    kept = re.search(r"Kept the weights of step (\d+),", capsys.readouterr().err)[1]
    assert f"Kept from step {kept}," in (tmp_path / "run/report.html").read_text("utf-8")


def test_a_released_run_that_kept_an_earlier_step_says_so(tmp_path):
    path = shutil.copytree(RELEASED / "classify", tmp_path / "run")
    folder = RunFolder(path)
    toushi.load(path).report()
    kept = folder.read_summary().samples[-1][0]  # the last sample was drawn with the kept weights
    assert kept < log_of(path)[-1]["step"]
    assert re.search(rf'id="kept">\D+{kept}\D', (path / "report.html").read_text("utf-8"))


def test_a_score_outranks_the_loss_and_the_later_step_wins_a_tie():
    measured = [(1.0, 0.5), (2.0, 0.7), (3.0, 0.7), (0.1, None), (None, None)]
    log = [
        {"step": step, "valid_loss": loss, "valid_score": score}
        for step, (loss, score) in enumerate(measured, 1)
    ]
    assert find_kept_step(log) == 3
    assert find_kept_step([{"step": 1, "loss": 2.0}]) is None
