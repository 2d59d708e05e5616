"""Check how an encoder's or a decoder's layer joins its sublayers. Pre-norm passes too.

A sublayer whose matrices are zero adds nothing. So each can be run alone inside the layer, and the
whole layer must equal those runs, one after another.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from toushi.exercises.pieces import attention, layer_norm, multi_head_attention
from toushi.exercises.probes.calling import Inputs, is_close
from toushi.exercises.probes.weights import (
    ATTENTION_WEIGHTS,
    D_FF,
    D_MODEL,
    FEED_FORWARD_WEIGHTS,
    N_HEADS,
    ModuleProbe,
    count_numbers,
    find_dependence,
)
from toushi.messages import Message, join_lines

Sublayer = list[nn.Parameter]  # its matrices

NO_RESIDUAL = Message(
    "homework-no-residual",
    "A residual connection is missing. Add each sublayer's input to its output: x + sublayer(x).",
)
WRONG_WHEN_SILENT = Message(
    "homework-wrong-when-silent",
    "When all matrices are zero, the sublayers add nothing, so the result must be x, normalised.",
)
TOO_FEW_NORMS = Message(
    "homework-too-few-norms",
    "A layer norm is missing, or two sublayers share one. Each sublayer needs its own, with a "
    "weight that starts as ones.",
)
MISPLACED_NORM = Message(
    "homework-misplaced-norm",
    "A layer norm is in the wrong place. Write norm(x + sublayer(x)) for every sublayer.",
)
WRONG_ORDER = Message(
    "homework-wrong-order",
    "The sublayers are not applied one after another, in their order. Each takes the result of "
    "the one before it, both as its input and for its residual connection.",
)
NO_FEED_FORWARD = Message(
    "homework-no-feed-forward", "No feed-forward of the width d_ff reaches the result."
)
NO_SELF_ATTENTION = Message(
    "homework-no-self-attention", "No self-attention with four projections reaches the result."
)
NO_CROSS_ATTENTION = Message(
    "homework-no-cross-attention",
    "Cross-attention is missing or wrong. It needs a MultiHeadAttention of its own. Its query "
    "comes from x, and both its key and its value are memory.",
)


def check_wiring(probe: ModuleProbe, inputs: Inputs) -> None:
    """The inputs' masks must also work inverted: each row has a key, and some row has two."""
    probe.check_basics(inputs, inputs["x"].shape)
    _check_own_attention(probe, inputs)
    n_gains = D_MODEL * (3 if "memory" in inputs else 2)
    if count_numbers(probe.gains) < n_gains:
        raise probe.fault(TOO_FEW_NORMS, inputs)
    silent = _run_silent(probe, inputs)
    probe.randomise_matrices()
    sublayers = _find_sublayers(probe, inputs)
    if count_numbers(probe.find_used(probe.gains, inputs)) < n_gains:
        raise probe.fault(TOO_FEW_NORMS, inputs)
    _check_norms(probe, inputs, silent)
    _check_order(probe, inputs, sublayers)


def check_mask(probe: ModuleProbe, inputs: Inputs, name: str, masked: str) -> None:
    """Require that the mask `name` decides which positions of the input `masked` are read."""
    found = find_dependence(probe, inputs, masked)
    # The residual connection carries each position of x, whatever the mask says.
    own = torch.eye(len(found), dtype=torch.bool) & (masked == "x")
    allowed = inputs[name][0]
    if torch.equal(found, allowed | own):
        return
    if torch.equal(found, ~allowed | own):
        cause = attention.MASK_INVERTED
    elif found.all():
        cause = Message(
            "homework-mask-not-passed",
            "{mask} hides nothing. Pass it to the attention whose keys come from {keys}.",
            mask=name,
            keys=masked,
        )
    else:
        cause = Message(
            "homework-wrong-mask",
            "The result reads other positions of {keys} than {mask} allows. Check each attention's "
            "query, key and value, and that the masks are not swapped.",
            mask=name,
            keys=masked,
        )
    legend = Message(
        "homework-dependence",
        "Below, a 1 in row i and column j means that position i of the result depends on "
        "position j of {name}.",
        name=masked,
    )
    raise probe.fault(join_lines([cause, legend]), inputs, (allowed | own).int(), found.int())


def _run_silent(probe: ModuleProbe, inputs: Inputs) -> Tensor:
    """Return the result when no sublayer adds anything. Only residual connections carry x then."""
    x = inputs["x"]
    probe.fill_matrices(0)
    with _Recorder() as recorder:
        result = probe.run(inputs)
    unbiased = layer_norm.formula([layer_norm.UNBIASED], x, torch.tensor(1), torch.tensor(0))
    if recorder.has_seen(unbiased):
        raise probe.fault(layer_norm.UNBIASED, inputs, _normalise(x), unbiased)
    if not result.any():
        raise probe.fault(NO_RESIDUAL, inputs, _normalise(x), result)
    return result


def _find_sublayers(probe: ModuleProbe, inputs: Inputs) -> list[Sublayer]:
    """Return the matrices of each sublayer, in the order in which they must be applied."""
    used = probe.find_used(probe.matrices, inputs)
    feed_forward = [weight for weight in used if D_FF in weight.shape]
    attentions = [weight for weight in used if D_FF not in weight.shape]
    sublayers = {NO_SELF_ATTENTION: attentions}
    if "memory" in inputs:  # a memory of zeros gives cross-attention no gradient
        own = probe.find_used(attentions, inputs | {"memory": torch.zeros_like(inputs["memory"])})
        sublayers = {NO_SELF_ATTENTION: own, NO_CROSS_ATTENTION: _leave_out(own, attentions)}
    if count_numbers(feed_forward) < FEED_FORWARD_WEIGHTS:
        raise probe.fault(NO_FEED_FORWARD, inputs)
    for cause, sublayer in sublayers.items():
        if count_numbers(sublayer) < ATTENTION_WEIGHTS:
            raise probe.fault(cause, inputs)
    return [*sublayers.values(), feed_forward]


def _leave_out(unwanted: Sublayer, weights: Sublayer) -> Sublayer:
    return [weight for weight in weights if not any(weight is other for other in unwanted)]


def _check_own_attention(probe: ModuleProbe, inputs: Inputs) -> None:
    """Name a slip in an attention that the layer writes out itself.

    With equal weights, a sublayer's output is known, but the next norm removes it from the result.
    So look for it among the values on the way. Unequal gains keep a normalised x from summing to 0.
    """
    inputs = {name: x if x.is_floating_point() else x | True for name, x in inputs.items()}
    probe.fill_matrices(multi_head_attention.WEIGHT)
    gain = torch.linspace(-1, 2, D_MODEL)
    _set_gains(probe, gain)
    with _Recorder() as recorder:
        probe.run(inputs)
    _set_gains(probe, torch.ones(D_MODEL))
    normed = _normalise(inputs["x"]) * gain
    calls = [[inputs["x"]] * 3, [normed] * 3]  # post-norm and pre-norm
    if "memory" in inputs:
        calls.append([normed, inputs["memory"], inputs["memory"]])
    for call in calls:
        if not recorder.has_seen(multi_head_attention.formula(N_HEADS, (), *call)):
            for slip in multi_head_attention.SLIPS:
                if recorder.has_seen(multi_head_attention.formula(N_HEADS, [slip], *call)):
                    raise probe.fault(slip, inputs)


def _check_norms(probe: ModuleProbe, inputs: Inputs, silent: Tensor) -> None:
    x = inputs["x"]
    result = probe.run(inputs)
    if is_close(silent, _normalise(x)):  # post-norm
        is_right = is_close(result, _normalise(result))
    elif is_close(silent, x):  # pre-norm: each sublayer's norm hides a constant that is added to x
        is_right = is_close(probe.run(inputs | {"x": x + 1}), result + 1)
    else:
        probe.fill_matrices(0)
        raise probe.fault(WRONG_WHEN_SILENT, inputs, _normalise(x), silent)
    if not is_right:
        raise probe.fault(MISPLACED_NORM, inputs)


def _check_order(probe: ModuleProbe, inputs: Inputs, sublayers: Sequence[Sublayer]) -> None:
    x = inputs["x"]
    for sublayer in sublayers:
        x = _run_alone(probe, inputs | {"x": x}, sublayer)
    result = probe.run(inputs)
    if not is_close(result, x):
        raise probe.fault(WRONG_ORDER, inputs)


def _run_alone(probe: ModuleProbe, inputs: Inputs, sublayer: Sublayer) -> Tensor:
    others = _leave_out(sublayer, probe.matrices)
    saved = [weight.detach().clone() for weight in others]
    for weight in others:
        nn.init.zeros_(weight)
    result = probe.run(inputs).detach()
    for weight, values in zip(others, saved, strict=True):
        weight.detach().copy_(values)
    return result


def _set_gains(probe: ModuleProbe, values: Tensor) -> None:
    for gain in probe.gains:
        if gain.size(-1) == D_MODEL:
            gain.detach().copy_(values)


def _normalise(x: Tensor) -> Tensor:
    return F.layer_norm(x, (D_MODEL,))


class _Recorder(TorchFunctionMode):
    """Keeps each tensor that torch's functions return meanwhile."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: list[Tensor] = []

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, Tensor):
            self.seen.append(result.detach().clone())
        return result

    def has_seen(self, wanted: Tensor) -> bool:
        return any(is_close(x, wanted) for x in self.seen)
