"""The checks before step 1, on the model of each task."""

import re
from dataclasses import replace
from functools import cache, partial

import pytest
import torch
from cases import CASES
from own_layers import (
    EXAMPLES,
    Attention,
    BatchNorm,
    GatedMean,
    RoutedDropout,
    example,
    layers_of,
    replacing,
    uncached,
    unchanged,
)
from torch import nn
from torch.nn import functional as F

import toushi
from toushi.messages import muted
from toushi.modifying.examination import Examiner
from toushi.modifying.modifier import load_modifier
from toushi.training.distributed import World
from toushi.training.hardware import Hardware
from toushi.training.job import Job
from toushi.training.splits import Encoded, Splits

WRITERS = ["translate", "lm", "chat", "image-text"]
# The leaks that each task's own model does not have.
ABSENT = dict.fromkeys(CASES, "future-leak, padding-leak, batch-leak")
ABSENT |= dict.fromkeys(["tag", "classify"], "padding-leak, batch-leak")
ABSENT |= dict.fromkeys(["image", "forecast"], "batch-leak")


@pytest.fixture(scope="module")
def examine(run_of):
    @cache
    def prepare(task):
        trained, case = run_of(task)
        run = toushi.load(trained.path, device="cpu")
        if task == "forecast":  # as before training, its forecast must use the layers
            run._task.spec = replace(run._task.spec, calibration=None)
        with muted():
            data = run._read_test_data([case.test], run._config.settings)
            return run, data, run._task.examples(data, training=False)

    def examined(task, function, dtype=torch.float32, **architecture):
        run, data, examples = prepare(task)
        config = replace(
            run._config, architecture=replace(run._config.architecture, **architecture)
        )
        job = Job(run._folder, config, run._task, World(), Hardware(torch.device("cpu"), dtype), 0)
        examiner = Examiner(load_modifier(function))
        return examiner(
            job, Splits(data, data, False), Encoded(examples, examples)
        ).config.modified_by

    return examined


def notices(caplog):
    """The first test of a task also trains its run, which has notices of its own."""
    codes = [record.code for record in caplog.records if record.levelname == "WARNING"]
    return [code for code in codes if code.startswith("modify-")]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["alibi", "sliding_window", "experts"])
@pytest.mark.parametrize("task", CASES)
def test_an_example_raises_no_alarm(examine, caplog, task, name):
    assert examine(task, example(name)).keeps_cache
    assert notices(caplog) == []
    assert caplog.records[-1].values["codes"] == ABSENT[task]


@pytest.mark.slow
@pytest.mark.parametrize("task", CASES)
def test_a_tasks_own_model_passes_and_a_leak_in_it_does_not(examine, caplog, task):
    assert examine(task, unchanged, norm="post", positions="learned").keeps_cache
    assert notices(caplog) == ["modify-no-effect"]
    first = ABSENT[task].partition(",")[0]
    along = 0 if first == "batch-leak" else 1
    with pytest.raises(toushi.InputError, match=rf"\n{first}\n.* by \d"):
        examine(task, replacing("feed_forward", partial(GatedMean, dim=along)))


@pytest.mark.slow
@pytest.mark.parametrize("task", WRITERS)
def test_a_layer_that_ignores_the_cache_is_found(examine, task):
    assert not examine(task, uncached).keeps_cache


def test_padding_that_only_the_encoder_shows_is_found(examine):
    def unmask_encoder(model):
        model.encoder.layers[0].self_attention = Attention(48, masks=False)
        return model

    with pytest.raises(toushi.InputError, match=r"padding-leak\n.*3 padding tokens to the source"):
        examine("translate", unmask_encoder)


def test_a_leak_in_training_mode_is_found_and_routed_dropout_is_none(examine):
    with pytest.raises(toushi.InputError, match=r"future-leak\n.*in training mode"):
        examine("lm", replacing("feed_forward", BatchNorm))
    assert examine("lm", replacing("feed_forward", lambda width: RoutedDropout())).keeps_cache


def test_a_window_that_forgets_the_cache_only_far_from_the_start_is_found(examine):
    class Window(nn.Module):
        def __init__(self, attention):
            super().__init__()
            self.attention = attention

        def forward(self, x, mask=None, cache=None):
            if mask is not None:  # at a step of generation there is none
                mask = mask.triu(mask.size(2) - mask.size(1) - 20)
            return self.attention(x, mask=mask, cache=cache)

    def modify(model):
        model.decoder.layers[0].self_attention = Window(model.decoder.layers[0].self_attention)
        return model

    assert not examine("lm", modify).keeps_cache


class CarelessWindow(nn.Module):
    """In a row that is longer than the window, it forgets the mask that it was given."""

    def __init__(self, attention, size):
        super().__init__()
        self.attention, self.size = attention, size

    def forward(self, x, mask=None, cache=None):
        if x.size(1) > self.size:
            places = torch.arange(x.size(1))
            mask = (places[None, :, None] - places).abs() < self.size
        return self.attention(x, mask=mask, cache=cache)


@pytest.mark.parametrize(
    ("task", "side", "size", "evidence"),
    [
        ("lm", "decoder", 24, "future-leak\n  In a row of"),
        ("translate", "encoder", 8, "padding-leak\n.* to a row of"),
    ],
)
def test_a_leak_that_needs_a_long_row_is_found(examine, task, side, size, evidence):
    def modify(model):
        layer = getattr(model, side).layers[0]
        layer.self_attention = CarelessWindow(layer.self_attention, size)
        return model

    with pytest.raises(toushi.InputError, match=evidence):
        examine(task, modify)


class Listed(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.maps = [nn.Linear(width, width)]

    def forward(self, x):
        return self.maps[0](x)


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def as_feed_forward(function):
    return replacing("feed_forward", lambda width: Calling(function))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda model: None, "returned None, and not a torch.nn.Module"),
        (lambda model: model.encoder, r"parts decoder, output. .*line \d+: AttributeError"),
        (
            replacing("feed_forward", lambda width: nn.Linear(width, 5)),
            r"0.feed_forward \(Linear\) returned Tensor\[\d+, 32, 5\], .* Tensor\[\d+, 32, 48\]",
        ),
        (
            replacing("self_attention", lambda width: nn.MultiheadAttention(width, 2)),
            r"was called with \(Tensor\[\d+, 32, 48\], mask=Tensor\[1, 32, 32\], cache=None\)",
        ),
        (as_feed_forward(lambda x: None), r"\(Calling\) returned None"),
        (as_feed_forward(lambda x: x.log()), "first loss .* is nan"),
        (as_feed_forward(lambda x: x.sigmoid().mul_(2)), "modified by an inplace operation"),
        (as_feed_forward(lambda x: x + torch.ones(32, 48)), r"shape-mismatch\n"),
        (replacing("feed_forward", Listed), "4 weight tensors that parameters"),
        (replacing("feed_forward", nn.LazyLinear), "lazy module"),
        (lambda model: nn.Sequential(nn.Embedding(9999, 7)), r"returned Tensor\[\d+, 32, 7\], and"),
    ],
)
def test_a_mistake_is_named(examine, function, message):
    with pytest.raises(toushi.InputError, match=message):
        examine("lm", function)


def test_a_forward_that_training_would_skip_is_refused(examine):
    def cap_logits(model):
        model.register_forward_hook(lambda module, inputs, logits: logits.tanh())
        return model

    with pytest.raises(toushi.InputError, match="has its own `forward`"):
        examine("tag", cap_logits)


def misspell_a_part(model):
    layers_of(model)[0].attention = Attention(48)
    return model


@pytest.mark.parametrize(
    ("function", "code"),
    [
        (misspell_a_part, "modify-idle-parts"),
        (as_feed_forward(partial(F.dropout, p=0.5)), "modify-random-in-eval"),
        (replacing("self_attention", partial(Attention, scales=False)), "modify-attention-slip"),
    ],
)
def test_a_doubtful_layer_gets_a_notice(examine, caplog, function, code):
    examine("lm", function)
    assert notices(caplog) == [code]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["alibi", "sliding_window", "experts"])
def test_an_example_takes_mixed_precision(examine, name):
    assert examine("lm", example(name), torch.bfloat16).keeps_cache


def test_the_layers_in_the_manual_pass(examine, caplog):
    names = {"__name__": "__main__"}
    page = (EXAMPLES.parent / "docs/own-layers.md").read_text("utf-8")
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, names)
    attend = replacing("self_attention", partial(names["Attention"], n_heads=2))
    assert examine("lm", lambda model: attend(names["squared"](model))).keeps_cache
    assert notices(caplog) == []
