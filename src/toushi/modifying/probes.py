"""Does a model keep secret what toushi's own keeps secret, and can it use a cache?

The same probes run on the model before and after the change, so nothing here knows the task. An
encoder may read later tokens, for example, because it did so before.
"""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.data.batching import Batch
from toushi.decoding.scorer import DecoderScorer
from toushi.doctor import dependence
from toushi.doctor.subject import Subject, WrongShape
from toushi.messages import Message
from toushi.modifying.modifier import set_cache_use

KINDS_OF_TOKEN = 8  # with the padding
MIN_LONG_ROW = 8  # the doctor's own rows cover what is shorter
SMALL_WEIGHT = 0.01
CACHE_TOLERANCE = 2e-4  # of log-probabilities
# What a search of two inputs may keep after each token: these rows, of these inputs.
_SELECTIONS = [([0, 0, 1, 1], [0, 1]), ([1, 0, 3, 3], [0, 1]), ([3, 2], [1]), ([0, 0], [0])]


def choose_inputs(model: nn.Module, batch: Batch) -> Batch:
    """Return what the model's `forward` takes of a batch: its first tensors."""
    parameters = inspect.signature(model.forward).parameters.values()
    inputs = batch[: sum(parameter.default is parameter.empty for parameter in parameters)]
    # A language model's rows have one token more than it may read, as the last label.
    return tuple(x[:, : max(x.size(1) - 1, 1)] if _has_tokens(x, inputs) else x for x in inputs)


def _has_tokens(x: Tensor, inputs: Batch) -> bool:
    """Tokens are (batch, length), or (batch, length, features). Pixels are bytes."""
    return len(inputs) <= 2 and x.dim() in (2, 3) and x.dtype in (torch.int32, torch.int64)


@torch.no_grad()
def enlarge_small_weights(model: nn.Module) -> None:
    """A gate or a matrix that starts near zero hides a fault until training has moved it."""
    for weight in model.parameters():
        if weight.is_floating_point() and (weight.abs() < SMALL_WEIGHT).all():
            noise = torch.randn_like(weight) if weight.dim() > 1 else 1 + torch.rand_like(weight)
            weight.add_(10 * SMALL_WEIGHT * noise)


class Reader(nn.Module):
    """A task's model, as the doctor calls a model: with small ids, of which 0 is padding.

    Each id stands for a token of a real batch. A row's first id also picks its picture or series.
    """

    def __init__(self, model: nn.Module, inputs: Batch, pad_id: int) -> None:
        super().__init__()
        self.model = model
        self.inputs = inputs
        self.tables = [_list_tokens(x, pad_id) if _has_tokens(x, inputs) else None for x in inputs]

    def read(self, *ids: Tensor) -> Tensor:
        sides = iter(ids)
        inputs = [
            x[ids[-1][:, 0] % len(x)] if table is None else table[next(sides)]
            for x, table in zip(self.inputs, self.tables, strict=True)
        ]
        output = self.model(*inputs)
        return output.flatten(1) if all(table is None for table in self.tables) else output


class SequenceReader(Reader):
    def forward(self, ids: Tensor) -> Tensor:
        return self.read(ids)


class PairReader(Reader):
    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        return self.read(src, tgt)


def _list_tokens(x: Tensor, pad_id: int) -> Tensor:
    tokens = x.flatten(0, 1).unique(dim=0)
    real = tokens[(tokens != pad_id).reshape(len(tokens), -1).any(1)]
    real = real if len(real) else tokens
    chosen = real[torch.arange(KINDS_OF_TOKEN - 1) % len(real)]
    return torch.cat([torch.full_like(tokens[:1], pad_id), chosen])


class LeakProbes:
    """Raises `WrongShape` if the model crashes. `longest` is the length of one more, long row."""

    def __init__(self, model: nn.Module, inputs: Batch, pad_id: int, longest: int = 0) -> None:
        self.longest = longest
        self.sides = sum(_has_tokens(x, inputs) for x in inputs)
        reader, kind = (PairReader, "seq2seq") if self.sides == 2 else (SequenceReader, "encoder")
        self.reader = reader(model, inputs, pad_id).eval()
        self.subject = Subject(self.reader, kind, KINDS_OF_TOKEN)
        self.noise = dependence.rounding_noise(self.subject)
        self.is_random = dependence.is_random(self.subject)

    def list_absent_leaks(self) -> list[str]:
        """Return the kinds of leak that apply to the model's inputs, and that it does not have."""
        absent = []
        for code in ["future-leak", "padding-leak"] if self.sides else []:
            with suppress(WrongShape):  # it may take fewer positions than the probe has
                absent += [] if self._find_in_mode(code, training=False) else [code]
        return absent + ([] if self._find_in_mode("batch-leak", training=False) else ["batch-leak"])

    def find_leak(self, code: str) -> Message | None:
        """Return the evidence of a leak. Only the future must stay hidden in training too."""
        evidence = self._find_in_mode(code, training=False)
        if evidence or code != "future-leak":
            return evidence
        try:
            self._enter_training_mode()
            return self._find_in_mode(code, training=True)
        finally:
            self.reader.eval()

    def _enter_training_mode(self) -> None:
        """Leave out what is random: with experts, a later token can move an earlier one's draws."""
        parts = list(self.reader.train().modules())
        for part in parts:
            if isinstance(part, nn.modules.dropout._DropoutNd):
                part.eval()
        if dependence.is_random(self.subject):
            for part in parts:
                part.training = isinstance(part, nn.modules.batchnorm._BatchNorm)

    def _find_in_mode(self, code: str, training: bool) -> Message | None:
        changes: Iterable[dependence.Change]
        if code == "future-leak":
            changes = chain(dependence.change_later_tokens(self.subject), self._change_long_row())
        elif code == "padding-leak":  # a target's padding lies in the future
            changes = chain(dependence.add_padding(self.subject, [0]), self._pad_long_row())
            changes = [] if self.is_random else changes
        else:
            changes = [] if self.is_random else dependence.change_other_rows(self.subject)
        leaks = (change for change in changes if change.gap > self.noise)
        return next((leak.describe_leak(training=training) for leak in leaks), None)

    def _change_long_row(self) -> Iterator[dependence.Change]:
        """A window or a block may leak only in a text that is longer than it is."""
        if self.longest <= MIN_LONG_ROW:
            return
        *source, ids = self.subject.random_inputs(1, self.longest)
        with suppress(WrongShape):  # a table of the user's may be shorter
            before = self.subject(*source, ids)
            for cut in (self.longest // 2 | 1, self.longest - 1):  # odd, so inside a block
                other = torch.cat([ids[:, :cut], self.subject.replace_tokens(ids[:, cut:])], dim=1)
                gap = (self.subject(*source, other) - before)[:, :cut].abs().max().item()
                probe = Message(
                    "modify-probe-long-row",
                    "In a row of {length} tokens, changing those from position {position} on "
                    "moves the logits before it",
                    length=self.longest,
                    position=cut,
                )
                yield dependence.Change(gap, probe)

    def _pad_long_row(self) -> Iterator[dependence.Change]:
        if self.longest <= MIN_LONG_ROW:
            return
        *target, ids = self.subject.random_inputs(1, self.longest - 3)  # the long side is padded
        with suppress(WrongShape):
            before, after = (self.subject(x, *target) for x in (ids, F.pad(ids, (0, 3))))
            probe = Message(
                "modify-probe-long-padding",
                "Adding 3 padding tokens to a row of {length} moves the logits of real positions",
                length=ids.size(1),
            )
            yield dependence.Change((after[:, : before.size(1)] - before).abs().max().item(), probe)


def probe_cache(model: nn.Module, inputs: Batch, longest: int) -> bool:
    """Return whether a search gets the same scores with a cache as without.

    The search without a cache must work, so a crash in it is passed on.
    """
    *_, ids = pair = tuple(x[[0, -1]] for x in inputs)
    context = _capture_context(model, pair)
    real = _list_tokens(ids, getattr(model.decoder, "pad_id", None) or 0)[1:]
    tokens = real[torch.randint(len(real), (4, longest))]

    def search(cached: bool) -> Iterator[Tensor]:
        set_cache_use(model, cached)
        scorer = DecoderScorer(model, *context)
        yield scorer.advance(tokens[:2, :1])
        for place, (rows, sources) in zip(range(1, longest), _SELECTIONS, strict=False):
            scorer.select(tokens.new_tensor(rows), tokens.new_tensor(sources))
            yield scorer.advance(tokens[: len(rows), place, None])
        assert scorer.cache.ids is not None  # from which a search tells that the context is full

    def continue_long_text(cached: bool) -> Iterator[Tensor]:
        """A window or a table may go wrong only far from the start."""
        set_cache_use(model, cached)
        scorer = DecoderScorer(model, *(x if x is None else x[:1] for x in context))
        for new in tokens[:1].tensor_split([longest - 2, longest - 1], dim=1):
            if new.numel():
                yield scorer.advance(new)

    expected = {search: torch.cat([*search(cached=False)])}
    with suppress(Exception):  # a table of the user's may be shorter
        expected[continue_long_text] = torch.cat([*continue_long_text(cached=False)])
    try:
        return all(
            torch.allclose(torch.cat([*trial(True)]), scores, atol=CACHE_TOLERANCE)
            for trial, scores in expected.items()
        )
    except Exception:  # such as a mask that is wider than the layer's own keys
        return False


def _capture_context(model: Any, inputs: Batch) -> list[Tensor | None]:
    """Return the `memory` and the `memory_mask` that the model gives its decoder."""
    given: list[Any] = []
    with model.decoder.register_forward_pre_hook(lambda _, arguments: given.extend(arguments)):
        model(*inputs)
    _, memory, _, memory_mask, *_ = [*given, None, None, None]
    return [memory, memory_mask]
