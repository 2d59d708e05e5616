import copy

import pytest
import torch
from torch import nn

import toushi
from toushi.hooks import copy_sharing_weights, is_watched
from toushi.nn import FeedForward, Transformer, Variant

SOURCE, TARGET = torch.tensor([[3, 4, 5, 6], [7, 8, 0, 0]]), torch.tensor([[2, 9, 4], [2, 5, 6]])
CROSS = "decoder.layers.0.cross_attention"


@pytest.fixture
def model():
    return Transformer(10, 10, 16, 2, 4, 32).eval()


def disturbed(value):
    return value.fill_(False) if value.dtype == torch.bool else value.add_(torch.randn_like(value))


@pytest.mark.parametrize(
    "variant", [Variant(), Variant("pre", "rotary"), Variant("pre", "relative")]
)
def test_every_recorded_value_can_be_replaced_and_nothing_is_left_behind(variant):
    model = Transformer(10, 10, 16, 1, 4, 32, variant=variant).eval()
    plain = model(SOURCE, TARGET)
    with toushi.record(model) as seen:
        model(SOURCE, TARGET)
    for name in seen:
        with toushi.intervene(model, {name: disturbed}):
            assert not torch.allclose(model(SOURCE, TARGET), plain, atol=1e-3), name
    assert torch.equal(model(SOURCE, TARGET), plain)
    assert not is_watched(model)


@pytest.mark.parametrize("value", ["weights", "heads", "value"])
def test_a_zeroed_head_equals_a_model_that_does_not_read_it(model, value):
    def without_the_second(x):
        x[:, 1] = 0
        return x

    reference = copy.deepcopy(model)
    reference.get_submodule(CROSS).output.weight.data[:, 4:8] = 0
    with toushi.intervene(model, {f"{CROSS}.{value}": without_the_second}):
        torch.testing.assert_close(model(SOURCE, TARGET), reference(SOURCE, TARGET))


def test_blocks_nest_and_record_sees_the_result(model):
    plain = model(SOURCE, TARGET)
    with (
        toushi.record(model) as outside,
        toushi.intervene(model, {"logits": lambda x: x + 1}),
        toushi.intervene(model, {"logits": lambda x: x * 2}),
        toushi.record(model) as inside,
    ):
        model(SOURCE, TARGET)
    torch.testing.assert_close([outside["logits"], inside["logits"]], [2 * (plain + 1)] * 2)


def test_predict_meets_every_value_of_every_task(trained):
    run, case = trained
    with torch.no_grad(), toushi.record(run.model) as seen:
        run.model(*run.explain(case.inputs[0]).inputs)
    met, plain = set(), run.predict(case.inputs)
    with toushi.intervene(run.model, {n: lambda x, n=n: met.add(n) or x for n in seen}):
        run.predict(case.inputs)
    assert met == set(seen)
    with toushi.intervene(run.model, {[*seen][-1]: torch.neg}):
        assert run.predict(case.inputs) != plain
    assert run.predict(case.inputs) == plain


@pytest.mark.parametrize(
    ("name", "function", "message"),
    [
        (f"{CROSS}.wieghts", torch.neg, f"Did you mean '{CROSS}.weights'"),
        ("decoder.layer.0.cross.heads", torch.neg, f"Did you mean '{CROSS}.heads'"),
        ("logits", lambda x: None, "and not None"),
        ("logits", lambda x: x[0], r"\(2, 3, 10\), and not \(3, 10\)"),
    ],
)
def test_a_mistake_is_named(model, name, function, message):
    with pytest.raises(toushi.InputError, match=message), toushi.intervene(model, {name: function}):
        model(SOURCE, TARGET)
    assert not is_watched(model)


def test_a_copy_has_the_same_weights_and_is_watched_alone(model):
    other = copy_sharing_weights(model)
    assert all(a is b for a, b in zip(model.parameters(), other.parameters(), strict=True))
    with toushi.record(other):
        assert (is_watched(other), is_watched(model)) == (True, False)


def test_a_plain_module_is_recorded_by_its_outputs():
    model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(inplace=True), nn.Linear(8, 2))
    x = torch.randn(3, 4)
    with toushi.record(model) as seen:
        y = model(x)
    hidden = model[0](x)
    wanted = {"0.output": hidden, "1.output": hidden.relu(), "2.output": y, "output": y}
    torch.testing.assert_close(seen, wanted)

    with toushi.record(model) as seen, toushi.intervene(model, {"1.output": torch.zeros_like}):
        torch.testing.assert_close(model(x), model[2].bias.expand(3, -1))
    assert not seen["1.output"].any()
    assert not any(part._forward_hooks for part in model.modules())
    with pytest.raises(toushi.InputError, match=r"Did you mean '1\.output'"):
        toushi.intervene(model, {"1": torch.neg}).__enter__()


def test_of_several_outputs_the_first_is_named():
    layer, x = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval(), torch.randn(2, 3, 8)
    without_attention = toushi.intervene(layer, {"self_attn.output": torch.zeros_like})
    with torch.no_grad(), toushi.record(layer) as seen, without_attention:
        layer(x)
    torch.testing.assert_close(seen["norm1.output"], layer.norm1(x))


class Doubled(FeedForward):
    def forward(self, x):
        return 2 * super().forward(x)


@pytest.mark.parametrize("part", [nn.Tanh(), nn.Sequential(nn.Linear(16, 16)), Doubled(16, 8)])
def test_a_replaced_part_has_its_output_under_the_usual_name(model, part):
    model.encoder.layers[0].feed_forward = part
    name = "encoder.layers.0.feed_forward.output"
    with toushi.record(model) as seen, toushi.intervene(model, {name: lambda x: x + 1}):
        model(SOURCE, TARGET)
    torch.testing.assert_close(seen[name], part(seen["encoder.layers.0.feed_residual.input"]) + 1)
