"""Transformer(source_vocab, target_vocab, d_model, n_heads, d_ff, n_layers)

It is called with (source, target). Its logits decide whether it is right. If it uses the file's own
layers, the masks that it gives them name the slip.
"""

import inspect
from typing import Any

import torch
from torch import Tensor, nn

from toushi.exercises.grades import PAD, START
from toushi.exercises.pieces import causal_mask
from toushi.exercises.pieces.attention import MASK_INVERTED
from toushi.exercises.probes.calling import Crash, Fault, Inputs, is_close
from toushi.exercises.probes.weights import (
    ATTENTION_WEIGHTS,
    D_FF,
    D_MODEL,
    FEED_FORWARD_WEIGHTS,
    N_HEADS,
    ModuleProbe,
    check_batch,
    count_numbers,
    find_dependence,
)
from toushi.messages import Message, join_lines

SMALL_VOCAB, LARGE_VOCAB = 9, 12
# The place of each mask among a layer's arguments
MASKS = {"EncoderLayer": {"source": 1}, "DecoderLayer": {"target": 2, "memory": 3}}

PROBABILITIES = Message(
    "homework-probabilities",
    "It returns probabilities. Return the logits, with no softmax: the loss applies its own.",
)
SOURCE_HIDDEN = Message(
    "homework-source-hidden",
    "A mask hides real tokens of the source. Only padding is hidden from the encoder and from "
    "cross-attention. The causal mask is for the decoder's self-attention alone.",
)
WRONG_PAST = Message(
    "homework-wrong-past",
    "The logits at each position must depend on the target up to that position, and no further.",
)
PADDING_LEAKS = Message(
    "homework-padding-leaks",
    "Padding at the end of the source changes the logits. Give the source's padding mask to each "
    "encoder layer, and also to each decoder layer as memory_mask.",
)
SOURCE_IGNORED = Message(
    "homework-source-ignored",
    "The logits do not depend on the source. Give the encoder's output to each decoder layer.",
)
LAYERS_MISSING = Message(
    "homework-layers-missing",
    "It does not use n_layers different layers in both the encoder and the decoder. Make a new "
    "one for each place in an nn.ModuleList, and give each the output of the one before it.",
)
MEMORIES_DIFFER = Message(
    "homework-memories-differ",
    "The decoder's layers read different memories. Run the whole encoder first, and give the "
    "output of its last layer to each decoder layer.",
)


def check(piece: Any, names: dict[str, Any]) -> None:
    probe = _build(piece, SMALL_VOCAB, LARGE_VOCAB, n_layers=1)
    inputs = _as_inputs([3, 4, PAD], [START, 3, 5])  # equally long, so that a swap gives no crash
    masks = _collect_masks(probe, inputs, names)
    logits = probe.check_basics(inputs, (1, 3, LARGE_VOCAB))
    if (logits >= 0).all() and is_close(logits.sum(-1), torch.ones(1, 3)):
        raise probe.fault(PROBABILITIES, inputs)
    _check_source_masks(probe, inputs, masks)
    _check_causality(probe, inputs, masks.get("target"))
    _check_source(probe)
    _check_positions(probe)
    deeper = _build(piece, SMALL_VOCAB, LARGE_VOCAB, n_layers=2)
    _check_depth(probe, deeper, inputs)
    _check_memory(deeper, inputs, names)
    _check_causality(deeper, inputs, None)
    _check_source(deeper)
    check_batch(deeper, _make_batch(SMALL_VOCAB, LARGE_VOCAB))
    other = _build(piece, LARGE_VOCAB, SMALL_VOCAB, n_layers=1)
    other.run_for_shape(_as_inputs([LARGE_VOCAB - 1], [SMALL_VOCAB - 1]), (1, 1, SMALL_VOCAB))


def _build(piece: Any, source_vocab: int, target_vocab: int, n_layers: int) -> ModuleProbe:
    return ModuleProbe(
        piece,
        source_vocab=source_vocab,
        target_vocab=target_vocab,
        d_model=D_MODEL,
        n_heads=N_HEADS,
        d_ff=D_FF,
        n_layers=n_layers,
    )


def _as_inputs(source: list[int], target: list[int]) -> Inputs:
    return {"source": torch.tensor([source]), "target": torch.tensor([target])}


def _make_batch(source_vocab: int, target_vocab: int) -> Inputs:
    source = torch.randint(3, source_vocab, (3, 5))
    source[0, 3:] = PAD
    target = torch.randint(3, target_vocab, (3, 4))
    target[:, 0] = START
    target[2, -1] = target_vocab - 1
    return {"source": source, "target": target}


def _watch_layers(probe: ModuleProbe, names: dict[str, Any], kind: str) -> list[list[Any]]:
    """Return a list that gains the arguments, in their order, of each call of such a layer."""
    calls = []

    def collect(layer: nn.Module, args: Any, kwargs: Any) -> None:
        arguments = inspect.signature(layer.forward).bind(*args, **kwargs)
        arguments.apply_defaults()
        calls.append(list(arguments.arguments.values()))

    for layer in probe.module.modules():
        if type(layer) is names.get(kind):
            layer.register_forward_pre_hook(collect, with_kwargs=True)
    return calls


def _collect_masks(probe: ModuleProbe, inputs: Inputs, names: dict[str, Any]) -> dict[str, Tensor]:
    """Run the model, and return the masks that its layers got, each as (queries, keys)."""
    calls = {kind: _watch_layers(probe, names, kind) for kind in MASKS}
    try:
        probe.run(inputs)
    except Crash as crash:
        raise Fault(join_lines([_describe_odd_mask(_pick_masks(calls)), crash.args[0]])) from None
    masks = _pick_masks(calls)
    return {name: x[(0,) * (x.dim() - 2)].bool().expand(3, 3) for name, x in masks.items()}


def _pick_masks(calls: dict[str, list[list[Any]]]) -> dict[str, Tensor]:
    return {
        name: arguments[place]
        for kind, places in MASKS.items()
        for arguments in calls[kind]
        for name, place in places.items()
        if place < len(arguments) and torch.is_tensor(arguments[place])
    }


def _describe_odd_mask(masks: dict[str, Tensor]) -> str:
    for mask in masks.values():
        if mask.dim() != 3:
            return Message(
                "homework-mask-axes",
                "A layer is given a mask of the shape {shape}, but it takes (batch, queries, "
                "keys). mask.unsqueeze(0) adds an axis for the batch.",
                shape=tuple(mask.shape),
            )
    return ""


def _check_source_masks(probe: ModuleProbe, inputs: Inputs, masks: dict[str, Tensor]) -> None:
    is_real = inputs["source"][0] != PAD
    for mask in (masks[name] for name in ("source", "memory") if name in masks):
        if torch.equal(mask, ~is_real.expand(3, 3)):
            raise probe.fault(MASK_INVERTED, inputs, is_real, mask[0])
        if not mask[is_real][:, is_real].all():
            raise probe.fault(SOURCE_HIDDEN, inputs, is_real.expand(3, 3), mask)


def _check_causality(probe: ModuleProbe, inputs: Inputs, mask: Tensor | None) -> None:
    expected = causal_mask.formula((), 3)
    found = find_dependence(probe, inputs, "target")
    # The residual connections would conceal a mask that hides a position from itself.
    if torch.equal(found, expected) and (mask is None or mask[expected].all()):
        return
    found = found if mask is None or torch.equal(mask, expected) else mask
    slips = (x for x in causal_mask.SLIPS if torch.equal(causal_mask.formula([x], 3), found))
    legend = Message(
        "homework-sight",
        "Below, a 1 in row i and column j means that position i of the target sees position j.",
    )
    raise probe.fault(
        join_lines([next(slips, WRONG_PAST), legend]), inputs, expected.int(), found.int()
    )


def _check_source(probe: ModuleProbe) -> None:
    logits = probe.run(_as_inputs([3], [START]))
    if is_close(logits, probe.run(_as_inputs([4], [START]))):
        raise probe.fault(SOURCE_IGNORED, _as_inputs([3], [START]))
    padded = _as_inputs([3, PAD], [START])
    if not is_close(logits, probe.run(padded)):
        raise probe.fault(PADDING_LEAKS, padded, logits, probe.run(padded))


def _check_positions(probe: ModuleProbe) -> None:
    """Without positions, order makes no difference, and equal tokens get equal logits."""
    ordered = _as_inputs([3, 4], [START])
    if _is_same(probe.run(ordered), probe.run(_as_inputs([4, 3], [START]))):
        raise probe.fault(_describe_no_positions("source"), ordered)
    repeated = _as_inputs([3], [START, START])
    if _is_same(*probe.run(repeated)[0]):
        raise probe.fault(_describe_no_positions("target"), repeated)


def _is_same(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-5, atol=1e-5)


def _describe_no_positions(side: str) -> Message:
    return Message(
        "homework-no-positions",
        "The model cannot tell the order of the tokens in {side}. Add the positional encoding to "
        "their embeddings, with one row for each position.",
        side=side,
    )


def _check_depth(shallow: ModuleProbe, deeper: ModuleProbe, inputs: Inputs) -> None:
    before, after = (count_numbers(x.find_used(x.matrices, inputs)) for x in (shallow, deeper))
    if after - before < 3 * ATTENTION_WEIGHTS + 2 * FEED_FORWARD_WEIGHTS:
        raise deeper.fault(LAYERS_MISSING, inputs)


def _check_memory(deeper: ModuleProbe, inputs: Inputs, names: dict[str, Any]) -> None:
    calls = _watch_layers(deeper, names, "DecoderLayer")
    deeper.run(inputs)
    memories = [arguments[1] for arguments in calls if len(arguments) > 1]
    if not all(is_close(memory, memories[0]) for memory in memories[1:]):
        raise deeper.fault(MEMORIES_DIFFER, inputs)
