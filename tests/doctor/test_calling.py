"""The doctor finds by itself how a model is called, and never blames it for a wrong guess."""

from types import SimpleNamespace

import pytest
import torch
from students import VOCABULARY, WIDTH, ByHand, Classifier, OnTorchAttention, OnTorchTransformer
from torch import nn
from torch.nn import functional as F

import toushi
from toushi.doctor.conventions import CallOptions
from toushi.doctor.model import examine_model


def examine(model, kind=None):
    found = examine_model(model, kind, None, CallOptions(), quick=True)
    notes = " ".join(note.evidence for note in found.notes)
    return SimpleNamespace(
        codes=[x.code for x in found.findings], notes=notes, checked=found.checked
    )


class LastPositionOnly(ByHand):
    def forward(self, idx, targets=None):
        logits = super().forward(idx)
        if targets is None:
            return logits[:, [-1]], None
        return logits, F.cross_entropy(logits.mT, targets)


class NeedsLabels(ByHand):
    def forward(self, x, y):
        logits = super().forward(x)
        return F.cross_entropy(logits.mT, y), logits


class GivesAnObject(ByHand):
    def forward(self, input_ids, **_):
        return SimpleNamespace(states=self.words(input_ids), logits=super().forward(input_ids))


class TakesATuple(OnTorchTransformer):
    def forward(self, batch):
        english, french = batch
        return super().forward(english, french)


class TakesPositionsToo(OnTorchTransformer):
    def forward(self, src, tgt):
        src_seq, src_pos = src
        tgt_seq, tgt_pos = tgt
        assert (src_pos.shape, tgt_pos.shape) == (src_seq.shape, tgt_seq.shape)
        return super().forward(src_seq, tgt_seq[:, :-1]).flatten(0, 1)


class IndexesATuple(OnTorchTransformer):
    def forward(self, batch):
        return super().forward(batch[0], batch[1])


class ShiftsItsTarget(OnTorchTransformer):
    def forward(self, src, trg):
        return super().forward(src, trg[:, :-1]).transpose(0, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("style", "kind", "fault"),
    [
        (LastPositionOnly, "causal", "mask off by one"),
        (NeedsLabels, "causal", "mask off by one"),
        (GivesAnObject, "causal", "mask off by one"),
        (TakesATuple, "seq2seq", "no target mask"),
        pytest.param(TakesPositionsToo, "seq2seq", "no target mask", marks=pytest.mark.slow),
        pytest.param(IndexesATuple, "seq2seq", "no target mask", marks=pytest.mark.slow),
        pytest.param(ShiftsItsTarget, "seq2seq", "no target mask", marks=pytest.mark.slow),
    ],
)
def test_each_form_of_call_is_examined(style, kind, fault):
    sound = examine(style())
    assert sound.codes == []
    assert f"--kind {kind} --vocab-size {VOCABULARY}" in sound.notes
    assert examine(style(fault)).codes == ["future-leak"]


class Halves(nn.Module):
    """It has no forward, and its caller makes the masks."""

    def __init__(self, hide=lambda mask: mask == 0, uses_the_source_mask=True):
        super().__init__()
        self.hide, self.uses_the_source_mask = hide, uses_the_source_mask
        self.source, self.target = nn.Embedding(30, WIDTH), nn.Embedding(20, WIDTH)
        self.last = nn.Linear(WIDTH, 20)

    def attend(self, x, memory, mask):
        scores = (x @ memory.mT / WIDTH**0.5)[:, None]
        if (hidden := self.hide(mask)) is not None:
            scores = scores.masked_fill(hidden, -1e9)
        return x + scores.softmax(-1)[:, 0] @ memory

    def encode(self, src, src_mask):
        return self.attend(self.source(src), self.source(src), src_mask)

    def decode(self, encoder_output, src_mask, tgt, tgt_mask):
        x = self.attend(self.target(tgt), self.target(tgt), tgt_mask)
        return self.attend(x, encoder_output, src_mask if self.uses_the_source_mask else None)

    def project(self, x):
        return self.last(x)


@pytest.mark.parametrize(
    "hide",
    [
        lambda mask: None if mask is None else mask == 0,
        lambda mask: mask[:, None],
        lambda mask: mask < -1,
    ],
)
def test_encode_and_decode_get_masks_in_the_style_that_they_take(hide):
    found = examine(Halves(hide))
    assert found.codes == []
    assert {"future-leak", "padding-leak"} <= set(found.checked)
    assert "--kind seq2seq --vocab-size 20" in found.notes
    assert "model.project on its output; the doctor's own src_mask, tgt_mask" in found.notes


@pytest.mark.slow
def test_a_leak_under_the_doctors_own_masks_is_not_judged():
    found = examine(Halves(lambda x: None if x is None else x == 0, uses_the_source_mask=False))
    assert found.codes == []
    assert "padding-leak" not in found.checked
    assert "Leaks were not judged" in found.notes


@pytest.mark.slow
def test_a_target_mask_may_be_only_for_padding():
    class PaddingOnly(Halves):
        def decode(self, memory, src_mask, tgt, tgt_mask):
            allowed = tgt_mask.view(len(tgt), 1, 1, tgt.size(1)).expand(-1, 1, tgt.size(1), -1)
            return super().decode(memory, src_mask, tgt, allowed.tril())

    assert "future-leak" in examine(PaddingOnly()).checked


@pytest.mark.slow
def test_each_side_gets_its_own_lengths():
    class Counted(OnTorchTransformer):
        def forward(self, sources, inputs, source_lengths, input_lengths):
            assert source_lengths.max() <= sources.size(1)
            assert input_lengths.equal((inputs != 0).sum(1))
            return super().forward(sources, inputs)

    assert examine(Counted()).codes == []


def test_a_required_mask_may_be_none():
    class Model(ByHand):
        def forward(self, ids, mask):
            assert mask is None
            return super().forward(ids)

    assert "None for mask" in examine(Model()).notes
    assert examine(Model("mask off by one")).codes == ["future-leak"]


@pytest.mark.slow
def test_the_kind_is_asked_for_only_if_nothing_tells_it():
    assert "--kind encoder" in examine(Classifier()).notes
    with pytest.raises(toushi.InputError, match="Give --kind causal if"):
        examine(OnTorchAttention())
    assert examine(type("TinyBert", (OnTorchAttention,), {})()).codes == []
    assert "future-leak" in examine(type("TinyGPT", (OnTorchAttention,), {})()).codes


@pytest.mark.parametrize("kind", [None, "causal"])
def test_a_model_that_cannot_be_called_has_no_finding(kind):
    class NeedsSetting(ByHand):
        def forward(self, ids):
            raise AssertionError("call setup first")

    for model in (NeedsSetting(), nn.Conv2d(3, 3, 3), nn.Module()):
        with pytest.raises(toushi.InputError, match="could not call"):
            examine(model, kind)


def test_a_crash_is_a_finding_only_if_the_call_is_surely_right():
    class OneRow(ByHand):
        def forward(self, ids):
            return super().forward(ids.view(1, ids.size(1)))

    assert examine(OneRow(), "causal").codes == examine(OneRow()).codes == ["shape-mismatch"]
    with pytest.raises(toushi.InputError, match=r"could not call.*head \(Linear\)"):
        examine(OnTorchAttention("wrong width"))


@pytest.mark.slow
def test_one_fixed_length_is_a_note_but_equal_lengths_are_a_fault():
    class Fixed(ByHand):
        def forward(self, ids):
            return super().forward(ids + torch.zeros(12, dtype=torch.long))

    class Equal(OnTorchTransformer):
        def forward(self, src, tgt):
            return super().forward(src.view_as(tgt), tgt)

    assert "only at the length 12" in examine(Fixed()).notes
    assert examine(Fixed("mask off by one")).codes == ["future-leak"]
    assert examine(Equal()).codes == ["shape-mismatch"]


@pytest.mark.slow
def test_a_second_head_is_not_dead():
    class TwoHeadedBert(OnTorchAttention):
        def __init__(self):
            super().__init__()
            self.segments, self.pair = nn.Embedding(2, VOCABULARY), nn.Linear(VOCABULARY, 2)

        def forward(self, ids, segment_ids):
            logits = super().forward(ids)[0] + self.segments(segment_ids) / 10
            return self.pair(logits[:, 0]), logits

    assert toushi.diagnose(TwoHeadedBert())["findings"] == []


def test_an_inplace_change_that_breaks_backward_is_a_finding():
    class InPlace(ByHand):
        def forward(self, ids):
            return super().forward(ids).exp().log_()

    assert examine(InPlace()).codes == ["backward-fails"]
