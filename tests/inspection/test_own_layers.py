"""The inspector, on models with a user's own layers."""

import copy

import own_layers
import pytest
import torch
from own_layers import example
from torch import nn

from toushi.inspection.inspector import record_pass
from toushi.modifying.modifier import load_modifier

pytestmark = pytest.mark.slow

TEXT = "我有一只猫。"


@pytest.fixture
def inspect(translator, tmp_path, open_page):
    def inspected(function):
        run = copy.copy(translator)
        run.model = load_modifier(function).apply(copy.deepcopy(run.model), seed=0).model
        run.inspect(TEXT, tmp_path / "page.html", lang="en", beam=1)
        return open_page(tmp_path / "page.html"), record_pass(run.model, run.explain(TEXT, beam=1))

    return inspected


def headings(page):
    return set(page.locator("h2").all_inner_texts())


@pytest.mark.parametrize(("name", "inner"), [("alibi", ""), ("sliding_window", ".attention")])
def test_the_weights_shown_are_the_layers_own(inspect, name, inner):
    options = {"size": 2} if inner else {}
    page, seen = inspect(lambda model: example(name)(model, **options))
    page.locator("#kinds button").first.click()
    page.locator("#overview button").first.click()
    weights = seen[f"encoder.layers.0.self_attention{inner}.weights"][0, 0, 0]
    for key, weight in enumerate(weights.tolist()):
        page.select_option("#key", str(key))
        assert float(page.inner_text("#weight")) == pytest.approx(weight, abs=2e-4)
    assert page.locator("#dot").count() == (1 if inner else 0)
    assert page.locator("#effects table").count() == 3


def test_a_layer_that_names_no_attention_is_left_out(inspect):
    def modify(model):
        model.encoder.layers[0].self_attention = own_layers.Attention(48)
        for layer in model.decoder.layers:
            layer.self_attention = own_layers.Attention(48)
        return model

    page, seen = inspect(modify)
    kinds = page.locator("#kinds button")
    assert kinds.all_inner_texts() == ["Encoder self-attention", "Cross-attention"]
    kinds.first.click()
    page.locator("#overview button").first.click()
    assert page.inner_text("#map-title") == "Layer 2, head 1 encoder.2.1"
    name = "encoder.layers.0.self_attention.output"
    cells = page.locator("#own-parts tr", has_text=name).locator("td").all_inner_texts()
    assert float(cells[-1]) == pytest.approx(seen[name].max().item(), rel=0.01)


class Wrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, *arguments):
        return self.inner(*arguments)


class PlainLayer(nn.Linear):
    def forward(self, x, *context):
        return x + super().forward(x)


def test_plain_layers_and_a_wrapped_model_keep_what_can_be_shown(inspect):
    def plain(model):
        for stack in (model.encoder, model.decoder):
            stack.layers = nn.ModuleList([PlainLayer(48, 48)])
        return model

    found = headings(inspect(plain)[0])
    assert {"The answer after each layer", "The residual stream", "Your own parts"} <= found
    assert not {"Attention", "What if a head were gone?"} & found
    assert inspect(Wrapper)[0].locator("#kinds button").count() == 3


def test_a_model_with_no_part_of_toushi_shows_its_steps_and_outputs(inspect):
    with torch.no_grad():
        page, _ = inspect(own_layers.recurrent)
    assert {"The output, step by step", "Your own parts"} <= headings(page)
    assert not {"Attention", "Positions", "The residual stream"} & headings(page)
    assert "GRU" in page.inner_text("#own-parts")
