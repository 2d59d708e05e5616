import io

import numpy as np
import pandas as pd
import pytest
from samples import TINY, readings
from sklearn.linear_model import Ridge

import toushi
from toushi.tasks.forecast.scores import fit_ridge

SIZES = {"context": 48, "horizon": 12}


def save(table, path):
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    data = save(readings(1500), folder / "train.csv")
    return toushi.train(
        "forecast", data, out=folder / "run", steps=300, quantiles=[0.1, 0.9], **SIZES | TINY
    )


def test_the_next_rows_come_with_their_times_in_the_files_units(run, tmp_path):
    future = readings(112)[100:]
    rows = pd.DataFrame(run.predict([save(readings(112)[:100], tmp_path / "a.csv")])[0])
    assert rows["time"].tolist() == future["time"].astype(str).tolist()
    assert np.abs(rows["load"] - future["load"].to_numpy()).mean() < 20  # it swings by 100
    assert ((rows["load_q0.1"] < rows["load"]) & (rows["load"] < rows["load_q0.9"])).all()


def test_a_band_covers_its_share(run, tmp_path):
    metrics = run.evaluate(save(readings(800, seed=1), tmp_path / "a.csv"))["metrics"]
    assert 0.7 < metrics["coverage"] < 0.9


def test_column_order_and_letter_case_change_no_score(run, tmp_path):
    table = readings(100)
    other = table[["heat", "time", "load"]].rename(columns=str.upper)[::-1]
    assert run.evaluate(save(table, tmp_path / "a.csv")) == run.evaluate(
        save(other, tmp_path / "b.csv")
    )


@pytest.mark.parametrize("at_once", [1, 4, 64])
def test_every_window_is_scored_and_no_empty_cell(run, tmp_path, monkeypatch, at_once):
    monkeypatch.setattr("toushi.tasks.forecast.windows._VALUES_AT_ONCE", at_once * 60)
    table = readings(69)
    table.loc[68, "load"], table.loc[55, "heat"] = 1e5, np.nan
    result = run.evaluate(save(table, tmp_path / "a.csv"))
    values = table[["load", "heat"]] / readings(1500)[:1275][["load", "heat"]].std(ddof=0)
    misses = np.array([(values - values.shift(24))[48 + start : 60 + start] for start in range(10)])
    assert result["count"] == 10
    assert result["baselines"]["seasonal_naive"]["mse"] == pytest.approx(
        np.nanmean(misses**2), rel=1e-4
    )
    assert result["metrics"]["mse"] == pytest.approx(np.nanmean(misses**2), rel=0.01)  # the spike


def test_the_scaler_sees_training_rows_only(run, tmp_path):
    table = readings(1500)
    table.loc[1275:, ["load", "heat"]] *= 1000
    other = toushi.train(
        "forecast", save(table, tmp_path / "a.csv"), out=tmp_path / "run", steps=1, **SIZES
    )
    assert (
        other._task.spec.mean
        == run._task.spec.mean
        == pytest.approx(table[:1275][["load", "heat"]].mean().tolist())
    )
    assert other._task.spec.deviation == run._task.spec.deviation


def test_empty_cells_are_filled_from_the_past(run, tmp_path):
    table = readings(60)
    table.loc[20:29, "load"] = np.nan
    windows = run._task.spec.windows(run._task.read([save(table, tmp_path / "a.csv")], None))
    assert (windows.values[0, 0, 20:30] == windows.values[0, 0, 19]).all()
    assert not windows.seen[0, 0, 20:30].any()


def test_ridge_equals_scikit_learns(run, tmp_path, monkeypatch):
    monkeypatch.setattr("toushi.tasks.forecast.scores._RIDGE_PENALTIES", [3.0])
    windows = run._task.spec.windows(
        run._task.read([save(readings(200), tmp_path / "a.csv")], None)
    )
    stretches = windows.values.reshape(-1, 60).astype(float)
    theirs = Ridge(3.0).fit(stretches[:, :48], stretches[:, 48:])
    np.testing.assert_allclose(
        fit_ridge(windows, 2), np.vstack([theirs.coef_.T, theirs.intercept_]), atol=1e-5
    )


def test_other_columns_inform_a_target(tmp_path):
    noise = np.random.default_rng(0).normal(size=1504)
    data = save(pd.DataFrame({"early": noise[4:], "late": noise[:-4]}), tmp_path / "a.csv")
    run = toushi.train(
        "forecast",
        data,
        out=tmp_path / "run",
        steps=400,
        targets="late",
        context=28,
        horizon=4,
        **TINY,
    )
    assert run.evaluate(data)["metrics"]["mse"] < 0.4  # its own past alone would give 1
    assert list(run.predict([data])[0][0]) == ["late"]


def test_a_winning_baseline_a_constant_column_and_a_formula_are_handled(cli, tmp_path):
    data = save(readings(300).rename(columns={"load": "=1+1"}).assign(flat=7), tmp_path / "a.csv")
    notices = cli("train", "forecast", data, "--steps", 1, "--out", tmp_path / "run").err
    assert "The baseline ridge beats the model" in notices
    assert "flat is constant" in notices
    table = pd.read_csv(io.StringIO(cli("predict", tmp_path / "run", data).out))
    assert list(table) == ["time", "'=1+1", "heat", "flat"]
    assert table["flat"].tolist() == pytest.approx([7] * 24, abs=0.01)


def test_too_few_rows_get_settings_that_fit(tmp_path):
    data = save(readings(30), tmp_path / "a.csv")
    with pytest.raises(toushi.InputError, match=r"has 30 rows.*need 72.*--context 9 --horizon 6"):
        toushi.train("forecast", data, out=tmp_path / "run", **SIZES)
    run = toushi.train("forecast", data, out=tmp_path / "run", context=9, horizon=6, steps=1)
    assert len(run.predict([data])[0]) == 6
