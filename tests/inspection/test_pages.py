import io
import math
import re
from xml.etree import ElementTree

import pytest
import torch
from PIL import Image, ImageStat
from samples import TINY, log_of

import toushi
from toushi.inspection.inspector import record_pass


def shown(page, selector):
    return [float(text.replace("−", "-")) for text in page.locator(selector).all_inner_texts()]


@pytest.mark.slow
def test_the_numbers_shown_are_the_recorded_ones(trained, tmp_path, open_page, cli):
    run, case = trained
    assert cli("inspect", run.path, case.inputs[1], "--output", tmp_path / "page.html").code == 0
    page = open_page(tmp_path / "page.html")
    seen = record_pass(run.model, run.explain(case.inputs[1]))
    kinds = [name for name in seen if ".layers.0." in name and name.endswith(".weights")]
    assert page.locator("#kinds button").count() == len(kinds)
    for number, name in enumerate(kinds):
        layers = sum(
            other.replace(other.split(".")[2], "0", 1) == name
            for other in seen
            if ".layers." in other
        )
        path = name.replace(".0.", f".{layers - 1}.").removesuffix("weights")
        scores, weights, heads = (
            seen[path + part][0, -1] for part in ("scores", "weights", "heads")
        )
        query, key = len(scores) - 1, scores.size(1) // 2
        page.locator("#kinds button").nth(number).click()
        assert page.locator("#overview button").count() == layers * seen[name].size(1)
        page.locator("#overview button").last.click()
        box = page.locator("#cells").bounding_box()
        x, y = (key + 0.5) / scores.size(1), (query + 0.5) / len(scores)
        page.locator("#cells").click(position={"x": x * box["width"], "y": y * box["height"]})
        score, weight = scores[query, key].item(), weights[query, key].item()
        wanted = [score * math.sqrt(heads.size(1)), score, weight]
        assert shown(page, "#dot, #score, #weight") == pytest.approx(wanted, abs=2e-4)
        assert shown(page, "#head-output td") == pytest.approx(heads[query].tolist(), abs=1e-3)


def test_the_weights_shown_have_the_position_bias(pairs_file, tmp_path, open_page):
    options = TINY | {"positions": "relative"}
    run = toushi.train("translate", pairs_file, out=tmp_path / "run", steps=1, **options)
    run.model.encoder.layers[0].self_attention.relative.table.data.normal_()
    run.inspect("我有一只猫。", tmp_path / "page.html", lang="en")
    seen = record_pass(run.model, run.explain("我有一只猫。"))
    page = open_page(tmp_path / "page.html")
    page.locator("#kinds button").first.click()
    page.locator("#overview button").last.click()
    for query, key in [(0, 2), (3, 1)]:
        page.select_option("#query", str(query))
        page.select_option("#key", str(key))
        names = [f"encoder.layers.1.self_attention.{name}" for name in ("scores", "weights")]
        wanted = [seen[name][0, -1, query, key].item() for name in names]
        assert shown(page, "#biased, #weight") == pytest.approx(wanted, abs=2e-4)
    assert page.locator("figure", has_text="Position bias").count() == 2


@pytest.mark.slow
def test_stepping_masks_and_saving_work_on_a_phone(translator, tmp_path, open_page):
    translator.inspect("我有一只猫。", tmp_path / "page.html", lang="zh")
    page, steps = (
        open_page(tmp_path / "page.html", 375),
        translator.explain("我有一只猫。").steps,
    )
    assert (page.inner_text("h1"), page.inner_text("#output")) == ("看看模型内部", "I have a cat.")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.click("#next")
    names, probabilities = zip(*steps[1].alternatives, strict=True)
    assert page.locator("#alternatives th").all_inner_texts() == list(names)
    assert page.locator("#alternatives td").first.inner_text() == f"{probabilities[0]:.1%}"

    page.locator("#kinds button").nth(1).click()
    page.select_option("#query", "0")
    page.select_option("#key", "1")
    assert "−∞" in page.inner_text("#mask")
    assert shown(page, "#weight") == [0]

    saved = {}
    for button in page.locator(".save").all():
        with page.expect_download() as download:
            button.click()
        saved[download.value.suggested_filename] = ElementTree.parse(download.value.path())
    assert len(saved) == page.locator("figure").count()
    name, figure = next(iter(saved.items()))
    assert name.startswith("解码器自注意力-第-")
    assert figure.findtext("{*}text").startswith("解码器自注意力 · 第")
    assert "·cat" in figure.getroot().itertext()


@pytest.mark.parametrize(("task", "text"), [("classify", "good film " * 30), ("image", None)])
def test_a_saved_figure_is_plain_svg_1_1(task, text, run_of, tmp_path, open_page):
    """Inkscape paints "transparent" black, and finds a picture only by `xlink:href`."""
    run, case = run_of(task)
    run.inspect(text or case.inputs[0], tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    pictures = []
    for button in page.locator(".save").all():
        with page.expect_download() as download:
            button.click()
        figure = ElementTree.parse(download.value.path())
        for shape in figure.iter():
            assert re.fullmatch(r"none|currentColor|#\w+|rgb\(.+\)", shape.get("fill", "none"))
        pictures += figure.iterfind(".//{*}image")
    assert len(pictures) >= 2  # one that the script drew, and the position table
    for picture in pictures:
        assert picture.get("{http://www.w3.org/1999/xlink}href", "").startswith("data:image/png")


@pytest.mark.parametrize("task", ["classify", "image"])
def test_a_decision_shows_the_rows_of_attention_that_it_used(task, run_of, tmp_path, open_page):
    """A row counts by how much the logits depend on its position's last vector."""
    run, case = run_of(task)
    explanation = run.explain(case.inputs[1])
    vectors = []
    with run.model.encoder.register_forward_hook(lambda _, __, x: vectors.append(x)):
        logit = run.model(*explanation.inputs)[0, 0]
    shares = torch.autograd.grad(logit, vectors)[0][0].norm(dim=-1)
    seen = record_pass(run.model, explanation)
    weights = torch.cat([x[0] for name, x in seen.items() if name.endswith("attention.weights")])
    wanted = (shares / shares.sum()) @ weights.mean(0)
    if task == "image":
        wanted = torch.stack([wanted[1:].sum(), wanted[0]])
    run.inspect(case.inputs[1], tmp_path / "page.html")
    ribbon = open_page(tmp_path / "page.html").locator("#step-looked .tokens span").all()
    found = [float(token.get_attribute("title")) for token in ribbon]
    assert found == pytest.approx(wanted.tolist(), abs=2e-4)


def test_any_token_shows_as_text(run_of, tmp_path, open_page):
    words = ["猫", "한", "<s>", "</script>", "<img/src=x/onerror=alert(1)>", "<!--", "$&"]
    page = run_of("tag")[0].inspect(" ".join(words), tmp_path / "page.html")
    assert open_page(tmp_path / "page.html").locator("#looked span").all_inner_texts() == words
    assert "<script>" not in page._repr_html_()


@pytest.mark.slow
def test_a_long_input_is_capped_and_says_so(run_of, tmp_path, open_page):
    data = run_of("tag")[1].train
    run = toushi.train("tag", data, out=tmp_path / "run", steps=1, max_length=600, **TINY)
    run.inspect("we may " * 300, tmp_path / "page.html", lang="en")
    page = open_page(tmp_path / "page.html")
    assert "512 of the 600" in page.inner_text(".notice")
    assert page.locator("#query option").count() == 512
    for query in ("0", "300", "511"):
        page.select_option("#query", query)
        ribbon, token = (
            page.locator(f"#looked .{x}").bounding_box() for x in ("tokens", "strongest")
        )
        assert ribbon["y"] <= token["y"] <= ribbon["y"] + ribbon["height"] - token["height"] + 1


def test_the_report_has_the_curves_and_the_scores(translator, open_page):
    page = open_page(translator.path / "report.html")
    summary = translator._folder.read_summary()
    assert [*summary.baselines] == ["nearest_source", "copy", "word_for_word"]
    rows = [summary.metrics, *summary.baselines.values()]
    wanted = [score for row in rows for score in row.values()]
    assert shown(page, "#scores td:not(:empty)") == pytest.approx(wanted, rel=1e-3)
    assert page.locator("figure svg").count() >= 3
    assert str(log_of(translator.path)[-1]["step"]) in page.inner_text(".facts")


def test_the_locale_picks_the_language(translator, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "zh_CN.UTF-8")
    assert '<html lang="zh">' in translator.inspect("猫").html


def test_a_row_and_a_step_have_the_name_of_the_token_written(translator, tmp_path, open_page):
    translator.inspect("我有一只猫。", tmp_path / "page.html")
    page, explanation = open_page(tmp_path / "page.html"), translator.explain("我有一只猫。")
    page.locator("#kinds button").last.click()
    rows = [text.split()[1] for text in page.locator("#query option").all_inner_texts()]
    assert rows == page.locator("#tokens button").all_inner_texts()
    page.locator("#tokens button").get_by_text("·cat").click()
    assert "·cat" in page.inner_text("#looked-title")
    assert explanation.labels["decoder"][int(page.input_value("#query"))] == "·a"


def test_a_taggers_step_names_its_word(run_of, tmp_path, open_page):
    run, case = run_of("tag")
    run.inspect(case.inputs[0], tmp_path / "page.html")
    both = zip(case.inputs[0].split(), *run.predict(case.inputs[:1]), strict=True)
    steps = open_page(tmp_path / "page.html").locator("#tokens button").all_inner_texts()
    assert steps == [f"{word} → {tag}" for word, tag in both]


def test_a_picture_is_coloured_where_it_is_looked_at(run_of, tmp_path, open_page):
    run, case = run_of("image")
    run.inspect(case.inputs[0], tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    page.locator("#overview button").first.click()
    seen = record_pass(run.model, run.explain(case.inputs[0]))
    weights = seen["encoder.layers.0.self_attention.weights"][0, 0, 0, 1:]
    tints = page.locator("#looked svg svg [fill-opacity]").all()
    opacities = [float(patch.get_attribute("fill-opacity")) for patch in tints]
    assert opacities == pytest.approx((0.85 * weights / weights.max()).tolist(), abs=1e-3)
    assert page.locator("#looked text").last.text_content() == f"{weights.max():.3f}"


@pytest.mark.slow
def test_pages_follow_a_dark_theme(translator, tmp_path, open_page):
    def lightness(page, theme):
        page.emulate_media(color_scheme=theme)
        picture = Image.open(io.BytesIO(page.screenshot(full_page=True)))
        return ImageStat.Stat(picture.convert("L")).mean[0]

    translator.inspect("我有一只猫。", tmp_path / "page.html")
    for page in map(open_page, [tmp_path / "page.html", translator.path / "report.html"]):
        assert lightness(page, "dark") < 50 < 200 < lightness(page, "light")


@pytest.mark.parametrize(("task", "direction"), [("translate", "Higher"), ("lm", "Lower")])
def test_the_report_says_that_a_run_lost(task, direction, pairs_file, tmp_path, open_page, capsys):
    toushi.train(task, pairs_file, out=tmp_path / "run", steps=1, lang="en", **TINY)
    count = re.search(r"Scores on validation data \((\S+) ", capsys.readouterr().err)[1]
    verdict = open_page(tmp_path / "run/report.html").inner_text("#verdict.notice")
    assert re.fullmatch(
        rf"On {count} \w+ of validation data, the model loses .* {direction} is better.", verdict
    )
