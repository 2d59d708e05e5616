import io
from xml.etree import ElementTree

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from samples import shops

import toushi
from toushi.tasks.forecast.reading.reader import Layout, read_series


def save(table, path):
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def run(once):
    def train(folder):
        data = save(shops(60, seed=0), folder / "a.csv")
        return toushi.train(
            "forecast", data, out=folder / "run", steps=120, quantiles="0.1,0.9"
        ).path

    return toushi.load(once("shops", train), device="cpu")


def forecast(run, table, tmp_path):
    return pd.DataFrame(run.predict([save(table, tmp_path / "given.csv")])[0])


def divided(table, rows=12):
    is_future = table.groupby("shop").cumcount(ascending=False) < rows
    return table[~is_future], table[is_future]


@pytest.mark.parametrize(
    ("text", "series", "keys"),
    [
        (
            "shop,date,x\nb,2021-01,1\nb,2021-02,2\n007,2021-02,3\n007,2021-03,4\n",
            None,
            ["b", "007"],
        ),
        (
            "x;date;门店\n4;2021-03;乙\n3;2021-02; 乙\n2;2021-02;甲\n1;2021-01;甲\n",
            None,
            ["乙", "甲"],
        ),
        ("id,t,x\n7,1,1\n7,2,2\n8,1,3\n8,2,4\n", None, ["7", "8"]),
        (
            "date,a,b,x\n2021-01,u,v,1\n2021-01,u,w,2\n2021-01,z,w,3\n2021-02,u,v,4\n",
            None,
            ["uv", "uw", "zw"],
        ),
        ("who,x\n1,1\n2,3\n1,2\n2,4\n", ["WHO"], ["1", "2"]),
        ("date,sky,x\n2021-01,sun,1\n2021-02,rain,2\n2021-03,sun,3\n2021-04,sun,4\n", None, [""]),
    ],
)
def test_the_columns_that_name_the_series_are_found(tmp_path, text, series, keys):
    (tmp_path / "a.csv").write_bytes(text.encode())
    found, _ = read_series(tmp_path / "a.csv", Layout(series=series))
    assert (["".join(key) for key in found.keys], found.columns) == (keys, ["x"])
    assert sorted(found.values[:, 0]) == [1, 2, 3, 4]
    assert (np.diff(found.values[:, 0])[np.diff(found.owners) == 0] > 0).all()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,2024-01-01,1\n,2024-01-02,1\n", "line 3: shop is empty"),
        ("a,2024-01-01,1\na,2024-01-08,1\nb,2024-01-02,1\nb,2024-01-09,1\n", "at the same times"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, rows, message):
    (tmp_path / "a.csv").write_text(f"shop,date,x\n{rows}")
    with pytest.raises(toushi.InputError, match=message):
        read_series(tmp_path / "a.csv", Layout(series=["shop"]))


def test_a_file_read_in_parts_is_the_same(tmp_path, monkeypatch):
    path = save(shops(5, seed=0).sample(frac=1, random_state=0), tmp_path / "a.csv")
    whole, _ = read_series(path, Layout())
    monkeypatch.setattr("toushi.tasks.forecast.reading.sheets._CELLS_AT_ONCE", 150)
    parts, _ = read_series(path, Layout(series=["shop"]))
    assert (parts.keys, parts.values.tolist()) == (whole.keys, whole.values.tolist())


def test_new_series_are_forecast_from_their_own_ends_and_scored_by_mase(run, tmp_path):
    history, future = divided(shops(30, seed=1))
    rows = forecast(run, history.sort_values("month", kind="stable"), tmp_path)
    rows = future.astype({"month": str}).merge(rows, on=["shop", "month"], suffixes=("", "_f"))
    assert len(rows) == len(future)
    scale = history.groupby("shop")["sales"].apply(lambda x: x.diff(12).abs().mean())
    mase = ((rows["sales"] - rows["sales_f"]).abs() / rows["shop"].map(scale)).mean()
    result = run.evaluate(save(history, tmp_path / "a.csv"), save(future, tmp_path / "b.csv"))
    assert (result["count"], result["metrics"]["mase"]) == (30, pytest.approx(mase, rel=1e-3))
    assert mase < 0.85 * result["baselines"]["seasonal_naive"]["mase"]
    assert 0.7 < result["metrics"]["coverage"] < 0.9
    with pytest.raises(toushi.InputError, match="evaluate RUN HISTORY FILE"):
        run.evaluate(tmp_path / "b.csv")


def test_valid_may_hold_only_what_follows(cli, tmp_path):
    history, future = (save(x, tmp_path / f"{len(x)}.csv") for x in divided(shops(5, seed=1)))
    said = cli(
        "train",
        "forecast",
        history,
        "--valid",
        future,
        "--horizon",
        12,
        "--steps",
        1,
        "--out",
        tmp_path / "r",
    ).err
    assert ("Validation: 5 series, 60 rows, 5 windows" in said, "flatter" in said) == (True, False)


def test_a_series_forecast_follows_its_units_and_ignores_the_others(run, tmp_path):
    table = shops(3, seed=2)
    alone = table[table["shop"] == "s1"].drop(columns="shop").eval("sales = sales * 1e9")
    together = forecast(run, table, tmp_path).query("shop == 's1'")["sales"]
    assert forecast(run, alone, tmp_path)["sales"].tolist() == pytest.approx(
        [*together * 1e9], 1e-4
    )


def test_short_flat_rare_and_oddly_named_series(run, cli, tmp_path):
    values = {"=new": [5, 7, 6], "flat": [0.1] * 30, "zero": [0] * 30, "gone": [np.nan] * 3}
    values |= {"rare": [0] * 29 + [9], "debt": [0] * 29 + [-9]}
    months = pd.date_range("2020-01", periods=30, freq="MS")
    tables = [
        pd.DataFrame({"shop": k, "month": months[: len(x)], "sales": x}) for k, x in values.items()
    ]
    result = cli("predict", run.path, save(pd.concat(tables), tmp_path / "a.csv"))
    rows = pd.read_csv(io.StringIO(result.out), index_col="shop")
    assert rows.loc["'=new", "month"].iloc[0] == "2020-04-01"
    assert rows.loc["'=new", "sales"].between(3, 9).all()
    assert ({*rows.loc["flat", "sales"]}, {*rows.loc["zero", "sales_q0.9"]}) == ({0.1}, {0})
    assert rows.loc["rare", "sales_q0.1"].min() == 0 > rows.loc["debt", "sales"].min()
    assert ("no values: gone" in result.err, "under 12 rows: =new" in result.err) == (True, True)


def test_charts_of_a_forecast_and_of_the_worst_series(run, cli, tmp_path, open_page):
    data = save(shops(4, seed=1).replace("s2", "</svg>&"), tmp_path / "a.csv")
    for name in ("a.html", "a.svg"):
        assert cli("predict", run.path, data, "--output", tmp_path / name).code == 0
    page, names = open_page(tmp_path / "a.html"), ["s0", "s1", "</svg>&", "s3"]
    assert page.locator("figcaption").all_inner_texts() == [f"{name} · sales" for name in names]
    assert (page.locator("polygon").count(), page.locator(".line").count()) == (4, 8)
    assert "</svg>& · sales" in ElementTree.parse(tmp_path / "a.svg").getroot().itertext()
    worst = open_page(run.path / "report.html").locator("#worst figcaption").all_inner_texts()
    scores = [float(title.split()[-1][:-1]) for title in worst]
    assert (len(scores), scores) == (6, sorted(scores, reverse=True))
    assert run.explain(f"{data}\ts3").timeline.name == "s3 · sales"


@pytest.mark.slow
def test_the_export_scales_each_series_itself(run, tmp_path):
    table = shops(1, seed=3, months=(60, 70)).tail(run._task.spec.context)
    run.export(tmp_path / "onnx", "onnx")
    given = {"history": table[["sales"]].to_numpy(np.float32)[None]}
    given["phases"] = table["month"].dt.month.to_numpy(np.int64)[None, None] % 12
    (theirs,) = onnxruntime.InferenceSession(tmp_path / "onnx/model.onnx").run(None, given)
    np.testing.assert_allclose(theirs[0, :, 0], forecast(run, table, tmp_path).iloc[:, 2:], 1e-4)


@pytest.mark.parametrize("name", ["=A1", "+1+1", "-1+1", "@SUM(A1)", '=A1&",x"', "\t=A1"])
def test_a_series_name_is_no_formula_in_a_saved_forecast(run, cli, tmp_path, name):
    data = save(shops(2, seed=1).replace("s1", name), tmp_path / "a.csv")
    cli("predict", run.path, data, "--output", tmp_path / "b.csv")
    assert {*pd.read_csv(tmp_path / "b.csv")["shop"]} == {"s0", f"'{name.strip()}"}
