import copy

import pytest
import torch

import toushi
from toushi.inspection import effects
from toushi.inspection.effects import head_effects, logit_lens, outputs_by_layer
from toushi.inspection.heads import heads_of


@torch.no_grad()
def test_a_heads_effect_is_that_of_cutting_its_wires(translator, tmp_path, open_page):
    explanation, cut = translator.explain("我有一只猫。"), copy.deepcopy(translator.model)
    attention = cut.decoder.layers[0].cross_attention
    attention.output.weight.unflatten(1, (attention.n_heads, -1))[:, 1] = 0
    chosen = torch.tensor([step.number for step in explanation.steps])
    before, after = (
        torch.nn.functional.cross_entropy(model(*explanation.inputs)[0], chosen, reduction="none")
        for model in (translator.model, cut)
    )
    translator.inspect("我有一只猫。", tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    cell = page.locator("#effects [title='cross.1.2']")
    for choice, loss in {"0": torch.mean, "4": lambda losses: losses[3]}.items():
        page.select_option("#effects-of", choice)
        change = 100 * (loss(-after).exp() - loss(-before).exp())
        assert float(cell.inner_text().replace("−", "-")) == pytest.approx(change.item(), abs=0.07)
    cell.click()
    assert page.inner_text("#map-title").endswith("cross.1.2")


@torch.no_grad()
def test_the_lens_is_the_model_without_its_later_layers(trained):
    run, case = trained
    explanation, short = run.explain(case.inputs[0]), copy.deepcopy(run.model)
    layers = short.get_submodule([*explanation.labels][-1]).layers
    outputs = [*outputs_by_layer(run.model, explanation)]
    assert len(outputs) == len(layers) + 1
    for depth in reversed(range(len(outputs))):
        del layers[depth:]
        torch.testing.assert_close(outputs[depth], short(*explanation.inputs), atol=1e-4, rtol=1e-4)
    assert len(head_effects(run.model, explanation)["without"]) == len(heads_of(run.model))
    if explanation.steps:
        last = [
            (name, pytest.approx(p, abs=1e-4))
            for name, p, _ in logit_lens(run.model, explanation)[-1]
        ]
        assert [step.alternatives[0] for step in explanation.steps] == last


@pytest.mark.parametrize("without", ["cross", "decoder"])
def test_the_page_opens_on_the_head_that_matters_most(without, translator, tmp_path, open_page):
    translator.inspect("我有一只猫。", tmp_path / "page.html", without=[without])
    page = open_page(tmp_path / "page.html")
    cells = page.locator("#effects button", has_not_text="×").all()
    changes = {x.get_attribute("title"): float(x.inner_text().replace("−", "-")) for x in cells}
    assert changes[page.inner_text("#map-title code")] == min(changes.values()) < 0


def test_a_page_that_would_take_too_long_says_so(translator, tmp_path, open_page, monkeypatch):
    monkeypatch.setattr(effects, "MAX_MULTIPLICATIONS", 1)
    translator.inspect("我有一只猫。", tmp_path / "page.html", lang="en")
    assert "would take too long" in open_page(tmp_path / "page.html").inner_text("main")


def test_the_output_is_shown_before_and_after(translator, tmp_path, open_page, cli):
    command = ["inspect", translator.path, "我有一只猫。", "--output", tmp_path / "page.html"]
    result = cli(*command, "--without", "cross", "encoder.1.2")
    layers = range(len(translator.model.decoder.layers))
    blind = {f"decoder.layers.{n}.cross_attention.heads": torch.zeros_like for n in layers}
    with toushi.intervene(translator.model, blind):
        (after,) = translator.predict(["我有一只猫。"])
    page = open_page(tmp_path / "page.html")
    assert page.inner_text("#before") == "I have a cat." != after == page.inner_text("#output")
    page.click("#effects [title='cross.1.1']")
    assert page.is_visible("#removed")
    assert after in result.err
    refused = cli(*command, "--without", "cross.9.1")
    assert (refused.code, "cross.1.1 to cross." in refused.err) == (2, True)
