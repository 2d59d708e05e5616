import io

import numpy as np
import pandas as pd
import pytest
import torch
from samples import TINY, readings
from sklearn.linear_model import Ridge

import toushi
from toushi.tasks.forecast.fitting.linear import fit_ridge
from toushi.tasks.forecast.windows import Windows

SIZES = {"context": 48, "horizon": 12}


def save(table, path):
    table.to_csv(path, index=False)
    return path


def windows_of(run, path):
    return Windows.within(run._task.read([path], None), run._task.spec)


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
    past, seen, *_ = next(windows_of(run, save(table, tmp_path / "a.csv")).parts()).inputs
    assert (past[0, 20:30] == past[0, 19]).all()
    assert not seen[0, 20:30].any()


def test_ridge_equals_scikit_learns(run, tmp_path, monkeypatch):
    monkeypatch.setattr("toushi.tasks.forecast.fitting.linear._RIDGE_PENALTIES", [3.0])
    windows = windows_of(run, save(readings(200), tmp_path / "a.csv"))
    scaled = (readings(200)[["load", "heat"]] - run._task.spec.mean) / run._task.spec.deviation
    stretches = np.lib.stride_tricks.sliding_window_view(scaled, 60, axis=0).reshape(-1, 60)
    theirs = Ridge(3.0).fit(stretches[:, :48], stretches[:, 48:])
    np.testing.assert_allclose(
        fit_ridge(windows), np.vstack([theirs.coef_.T, theirs.intercept_]), atol=1e-5
    )


@pytest.mark.slow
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


def test_a_short_validation_a_constant_column_and_a_formula_are_handled(cli, tmp_path):
    data = save(readings(300).rename(columns={"load": "=1+1"}).assign(flat=7), tmp_path / "a.csv")
    notices = cli("train", "forecast", data, "--steps", 1, "--out", tmp_path / "run").err
    assert "ridge regression forecasts alone" in notices
    result = toushi.load(tmp_path / "run").evaluate(data)
    assert result["metrics"] == result["baselines"]["ridge"]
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


def test_a_column_that_stopped_long_ago_is_reported_and_left_blank(run, cli, tmp_path):
    table = readings(300)
    table.loc[295:, "load"], table.loc[200:, "heat"] = np.nan, np.nan
    data = save(pd.concat([table, readings(301)[300:].assign(heat=np.nan)]), tmp_path / "a.csv")
    result = cli("predict", run.path, data)
    rows = pd.read_csv(io.StringIO(result.out))
    assert (rows["load"].notna().all(), rows.filter(like="heat").isna().all(axis=None)) == (
        True,
        True,
    )
    assert "stopped long ago: heat." in result.err
    said = cli("train", "forecast", data, "--steps", 1, "--out", tmp_path / "run").err
    assert "stopped long before its end: heat." in said


def test_a_far_level_is_taken_as_the_new_one(run, tmp_path):
    table = readings(60).eval("load = load - 4800")
    bands = pd.DataFrame(run.predict([save(table, tmp_path / "a.csv")])[0])
    assert bands["load"].max() < 1000  # and not back at the 5,000 of training


def test_what_was_never_negative_stays_so(tmp_path):
    table = readings(300).assign(load=lambda x: (x["load"] - 5050).clip(lower=0))
    data, settings = save(table, tmp_path / "a.csv"), SIZES | {"steps": 1, "quantiles": "0.1,0.9"}
    run = toushi.train("forecast", data, out=tmp_path / "run", **settings)
    lowest = pd.DataFrame(run.predict([data])[0]).min()
    assert lowest["load_q0.1"] == 0 > lowest["heat_q0.1"]


def test_a_code_for_a_missing_value_is_forecast_as_an_empty_cell(run, cli, tmp_path):
    table = readings(100)
    table.loc[95, "heat"] = np.nan
    empty = cli("predict", run.path, save(table, tmp_path / "a.csv"))
    coded = cli("predict", run.path, save(table.fillna(-9999999), tmp_path / "b.csv"))
    assert coded.out == empty.out
    assert "line 97: -9999999 in heat" in coded.err


def test_the_worst_window_is_titled_with_its_own_mase(run, tmp_path):
    table = readings(200)
    table.loc[150:155, "load"] += 900
    data = run._task.read([save(table, tmp_path / "a.csv")], None)
    with torch.no_grad():
        line = run._task.exhibits(run.model, data, data).timelines[0]
    before = table["load"][table["time"] < line.times[len(line.past)]]
    mase = np.abs(np.subtract(line.future[0], line.truth)).mean() / before.diff(24).abs().mean()
    assert line.name == f"load (MASE {mase:.2f})"


def test_reading_changes_nothing_on_the_task(run, tmp_path):
    task = type(run._task)(run._task.settings)
    before = dict(vars(task))
    task.split(task.read([save(readings(300), tmp_path / "a.csv")], None))
    assert vars(task) == before


def test_a_prediction_gets_the_readers_notices_as_messages(run, tmp_path, capsys):
    table = readings(100)
    table.loc[90, "load"] = None
    (notice,) = run.predictor()([str(save(table, tmp_path / "a.csv"))])[0].notices
    assert (notice.code, notice.values["path"]) == ("empty-cells-filled", "a.csv")
    assert capsys.readouterr().err.count("empty cell") == 1  # the predictor logs it


def test_a_history_is_joined_by_the_names_of_its_columns(read):
    earlier = read("step,a,b\n1,1,10\n2,2,20\n")
    later = read("step,b,a\n3,30,3\n4,40,4\n")
    assert later.prepend_history(earlier).values.tolist() == [[10, 1], [20, 2], [30, 3], [40, 4]]
