import copy

import pytest
import torch

import toushi
from toushi.hooks import copy_sharing_weights, is_watched
from toushi.nn import Transformer, Variant

SOURCE, TARGET = torch.tensor([[3, 4, 5, 6], [7, 8, 0, 0]]), torch.tensor([[2, 9, 4], [2, 5, 6]])
CROSS = "decoder.layers.0.cross_attention"


@pytest.fixture
def model():
    return Transformer(10, 10, 16, 2, 4, 32).eval()


def disturbed(value):
    return value.fill_(False) if value.dtype == torch.bool else value.add_(torch.randn_like(value))


@pytest.mark.parametrize("variant", [Variant(), Variant("pre", "rotary")])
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
