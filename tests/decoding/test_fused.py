import pytest
import torch
from torch import nn

import toushi
from toushi.decoding.fused import FusedScorer, build_scorer
from toushi.decoding.scorer import DecoderScorer
from toushi.decoding.search import beam_search
from toushi.hooks import PassCheck
from toushi.nn import Transformer, Variant
from toushi.nn.layers import FeedForward
from toushi.own_parts import Modified

START, END = 2, 3
ROTARY = Variant("pre", "rotary", bias=False)
RELATIVE = Variant("pre", "relative", bias=False, rms_norm=True, d_k=6)
VARIANTS = [
    Variant(),
    ROTARY,
    Variant("post", "rotary", "gelu", kv_heads=1, rotary_base=50.0),
    Variant("pre", "learned", "gelu-tanh", scale_embeddings=False, embedding_norm=True),
    Variant("pre", "rotary", "silu", rms_norm=True, gated=True, kv_heads=2),
    RELATIVE,
    Variant("post", "relative", kv_heads=2),
    Variant("post", "none", norm_epsilon=0.1),
]


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def random_model(variant=ROTARY, vocabulary=20):
    torch.manual_seed(1)
    model = Transformer(20, vocabulary, 32, 2, 4, 48, variant=variant)
    for weight in model.parameters():  # so that no bias is 0, and no gain is 1
        weight += 0.1 * torch.randn_like(weight)
    return model.eval()


def random_sources(count):
    source = torch.randint(1, 20, (count, 9))
    source[0, 4:] = 0
    return source


def scorer_for(model, source):
    mask = model.encoder.mask_for(source)
    return build_scorer(model, model.encoder(source, mask), mask)


def check_against_layers(model, inputs=1, steps=6):
    """Copy and drop rows at random, as a beam does, and compare with a whole forward pass."""
    source = random_sources(inputs)
    scorer = scorer_for(model, source)
    written = torch.full((inputs, 1), START)
    for step in range(steps):
        per_input = len(written) // len(source)
        logits = model(source.repeat_interleave(per_input, 0), written)[:, -1]
        scores = scorer.advance(written[:, -1:])
        torch.testing.assert_close(scores, logits.log_softmax(-1), atol=1e-4, rtol=1e-4)

        kept = torch.arange(0, len(source), 2 if step == 3 else 1)
        rows = (kept[:, None] * per_input + torch.randint(per_input, (len(kept), 4))).flatten()
        scorer.select(rows, kept)
        source = source[kept]
        written = torch.cat([written[rows], torch.randint(1, 20, (len(rows), 1))], dim=1)
    return scorer


@pytest.mark.parametrize("inputs", [1, 3, 250])  # NumPy does the few, and torch the many
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_fused_step_equals_the_layers(variant, inputs):
    assert isinstance(check_against_layers(random_model(variant), inputs), FusedScorer)


@pytest.mark.parametrize("inputs", [1, 5])
def test_a_long_search_drops_only_the_keys_that_no_row_sees(inputs):
    scorer = check_against_layers(random_model(), inputs, steps=30)
    assert scorer.step.layers[0].past.shape[2] < 4 * 29


def test_relative_positions_hold_after_keys_are_dropped():
    assert isinstance(check_against_layers(random_model(RELATIVE), 3, steps=30), FusedScorer)


def test_an_output_layer_of_several_blocks():
    assert isinstance(check_against_layers(random_model(vocabulary=5000)), FusedScorer)


def test_the_rotary_tables_grow():
    model = random_model()
    assert isinstance(check_against_layers(model), FusedScorer)
    source = random_sources(1)
    tokens = torch.randint(1, 20, (1, 12))
    expected = model(source, tokens)[:, -1].log_softmax(-1)
    for layer in model.decoder.layers:
        layer.self_attention.rotary.tabulate(2)
    scorer = scorer_for(model, source)
    scores = [scorer.advance(token) for token in tokens.split(1, dim=1)]
    torch.testing.assert_close(scores[-1], expected, atol=1e-4, rtol=1e-4)


def test_each_search_reads_the_weights_anew():
    model = random_model()
    check_against_layers(model)
    attention = model.decoder.layers[0].self_attention
    attention.key.weight.data.mul_(2)
    attention.output.weight = nn.Parameter(torch.randn(32, 32))
    assert isinstance(check_against_layers(model), FusedScorer)


def test_batch_mates_change_nothing():
    model = random_model()
    source = random_sources(30)

    def search_first(source):
        start = torch.full((len(source), 1), START)
        limits = torch.arange(len(source)) % 9 + 7
        return beam_search(scorer_for(model, source), start, limits, END, 4)[0]

    alone = search_first(source[:1, :4])
    beside = search_first(source)
    assert [one.tokens for one in alone] == [one.tokens for one in beside]
    assert [one.score for one in alone] == pytest.approx([one.score for one in beside], abs=1e-5)


CHANGES = {
    "module": lambda feed: setattr(feed, "activation", nn.Tanh()),
    "method": lambda feed: setattr(feed, "forward", torch.tanh),
    "hook": lambda feed: feed.register_forward_hook(lambda module, inputs, output: 2 * output),
    "pre-hook": lambda feed: feed.register_forward_pre_hook(lambda module, inputs: -inputs[0]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_model_runs_its_own_layers(change):
    model = random_model()
    assert isinstance(check_against_layers(model), FusedScorer)
    CHANGES[change](model.decoder.layers[1].feed_forward)
    assert isinstance(check_against_layers(model), DecoderScorer)


def test_a_check_before_each_pass_keeps_the_kernel_and_can_stop_it():
    model, stops = random_model(), []

    def check():
        if stops:
            raise TimeoutError

    model.decoder.register_forward_pre_hook(PassCheck(check))
    scorer = check_against_layers(model)
    assert isinstance(scorer, FusedScorer)
    stops.append(True)
    with pytest.raises(TimeoutError):
        scorer.advance(torch.tensor([[4]]))


def test_changed_code_of_a_layer_is_run(monkeypatch):
    def squared_relu(self, x):
        return self.contract(self.expand(x).relu().square())

    monkeypatch.setattr(FeedForward, "forward", squared_relu)
    assert isinstance(check_against_layers(random_model()), DecoderScorer)


@pytest.mark.parametrize("name", ["logits", "decoder.layers.0.cross_attention.heads"])
def test_an_intervention_acts(name):
    model = random_model()
    assert isinstance(check_against_layers(model), FusedScorer)
    with toushi.intervene(model, {name: torch.zeros_like}):
        assert isinstance(check_against_layers(model), DecoderScorer)


def test_dropout_and_other_precisions_run_the_layers():
    source = random_sources(1)
    assert isinstance(scorer_for(random_model().train(), source), DecoderScorer)
    assert isinstance(scorer_for(random_model().double(), source), DecoderScorer)
    with torch.autocast("cpu"):
        assert isinstance(scorer_for(random_model(), source), DecoderScorer)


class AddsSourceMean(nn.Module):
    """It counts on a source for each row."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, memory, *context):
        return self.layer(x + memory[:, :1], memory, *context)


class RunningMean(nn.Module):
    def forward(self, x):
        return x.cumsum(1) / torch.arange(1, x.size(1) + 1)[:, None]


def test_a_layer_of_ones_own_gets_a_source_for_each_row():
    model = random_model()
    model.decoder.layers[0] = AddsSourceMean(model.decoder.layers[0])
    assert check_against_layers(model, inputs=3).cached


def test_a_model_that_cannot_keep_a_cache_goes_without():
    model = random_model()
    model.decoder.layers[0].feed_forward = RunningMean()
    with pytest.raises(AssertionError):
        check_against_layers(model, inputs=3)
    model.modified = Modified(keeps_cache=False, new_matrices=())
    check_against_layers(model, inputs=3)
