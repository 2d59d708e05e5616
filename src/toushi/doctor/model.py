"""Examine anyone's own module. Every finding comes from its behaviour, and none from its source."""

import copy
import math
import sys
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import nn

from toushi.console import shorten
from toushi.doctor import dependence
from toushi.doctor.conventions import MASKS_EXAMPLE, CallOptions, Finder
from toushi.doctor.dependence import BATCH_SIZES, Change
from toushi.doctor.findings import Diagnosis
from toushi.doctor.learning import MemorisationTest, activation_sizes, first_non_finite
from toushi.doctor.scale import divided_by_width
from toushi.doctor.subject import Subject, WrongShape
from toushi.errors import InputError, unknown
from toushi.messages import counted
from toushi.training.hardware import forked_rng

KINDS = ("causal", "encoder", "seq2seq")
FAR_ABOVE_CHANCE = 4  # nats
BLOWN_UP = 50  # times the embeddings' size

FIXES = {
    "future-leak": "Hide later keys before the softmax, in every layer: "
    "scores.masked_fill(torch.ones(T, T).tril() == 0, float('-inf')). Look too for any mean, norm "
    "or convolution along the sequence, and for a softmax over the wrong dimension.",
    "padding-leak": "Hide padded keys in every attention, cross-attention too: "
    "mask = (ids != PAD)[:, None, None, :], or key_padding_mask=(ids == PAD) in torch's layers. "
    "Leave padding out of any mean as well.",
    "batch-leak": "Give torch's layers batch_first=True, use LayerNorm in place of BatchNorm, give "
    "masks the shape (batch, 1, queries, keys), and index positions by x.size(1).",
    "no-position": "Add positions to the embeddings: x = x + table[: x.size(1)].",
    "input-ignored": "Pass the input on. In cross-attention, keys and values come from the "
    "encoder: attention(x, memory, memory). Check that its mask does not hide everything.",
    "dead-parameters": "Use each in forward() or delete it, and remove any .detach() or no_grad "
    "on its way to the logits. Keep layers in an nn.ModuleList, made in __init__.",
    "non-finite": "Leave each query at least one key (mask padded keys, and never padded queries), "
    "use torch.softmax, and add 1e-5 under any root or division.",
    "shape-mismatch": "Print the shapes there. Batch and length vary from call to call, and "
    "source and target differ in length. Masks must broadcast to (batch, heads, queries, keys).",
    "bad-initialisation": "Start small: nn.init.xavier_uniform_ for matrices, and a deviation of "
    "d_model ** -0.5 for tied embeddings. Put a LayerNorm in each layer and before the output.",
    "attention-scale": "Divide by the root of one head's width: math.sqrt(d_model // n_heads).",
    "cannot-overfit": "Return logits, with no softmax, sigmoid or tanh. Keep residual connections, "
    "a dropout under 0.5, and requires_grad on.",
}
WIDE_MASK_FIX = (
    "Remove one unsqueeze from the mask. Often both the function that makes it and the attention "
    "add the heads' dimension. Broadcasting then pairs each row's scores with every row's mask."
)


def examine_model(
    module: nn.Module,
    kind: str,
    vocab_size: int,
    told: CallOptions,
    names: Mapping[str, Any] | None = None,
) -> Diagnosis:
    """The module is trained for a moment, and then gets its weights and its mode back.

    `names` are those of its file; by default, of the one that defines its class.
    """
    names = names or getattr(sys.modules.get(type(module).__module__), "__dict__", {})
    if kind not in KINDS:
        raise unknown("--kind", kind, KINDS)
    if not 4 <= vocab_size <= 1_000_000:
        raise InputError(f"--vocab-size must be from 4 to 1,000,000, not {vocab_size}.")
    modes = [(part, part.training) for part in module.modules()]
    gradients = [(parameter, parameter.grad) for parameter in module.parameters()]
    examination = _Examination(Subject(module, kind, vocab_size))
    try:
        with forked_rng(examination.subject.device), torch.enable_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                examination.run(Finder(examination.subject, names, told))
            except WrongShape as error:
                examination.report("shape-mismatch", str(error))
    finally:
        examination.reset()
        for part, mode in modes:
            part.training = mode
        for parameter, gradient in gradients:
            parameter.grad = gradient
    return examination.diagnosis


class _Examination:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.module, self.diagnosis = subject, subject.module, Diagnosis()
        self.first_state: dict[str, torch.Tensor] | None = None

    def report(self, code: str, evidence: str, *, serious: bool = True) -> None:
        if self.diagnosis.has(code):
            return
        cause = (
            self.subject.operations().wide_mask if code in ("shape-mismatch", "batch-leak") else ""
        )
        fix = WIDE_MASK_FIX if cause else FIXES[code]
        self.diagnosis.add(code, f"{cause} {evidence}".strip(), fix, serious=serious)

    def reset(self) -> None:
        if self.first_state is not None:
            self.module.load_state_dict(self.first_state)

    def run(self, finder: Finder) -> None:
        self.module.eval()
        self.subject.convention = finder.convention()
        self.note_convention(finder.told)
        self.test = MemorisationTest(self.subject)  # its first call also builds any lazy layers
        self.first_state = copy.deepcopy(self.module.state_dict())
        if not self.stays_finite():
            return
        self.check_initialisation()
        self.check_scale()
        # Small or zero initial weights hide faults, and fake them. So look before training and
        # after: a leak counts if it shows either time, and a lack only if it shows both times.
        self.find_leaks()
        lacking = self.find_lacks()
        self.check_memorising()
        if all(parameter.isfinite().all() for parameter in self.module.parameters()):
            self.find_leaks()
            lacking = {code: text for code, text in self.find_lacks().items() if code in lacking}
        for code, evidence in lacking.items():
            self.report(code, evidence)

    def note_convention(self, told: CallOptions) -> None:
        convention, found = self.subject.convention, []
        if convention.sequence_first and not told.layout:
            found.append("ids of shape (length, batch), since (batch, length) does not work")
        if convention.pad_id and told.pad_id is None:
            found.append(f"{convention.pad_id} as padding")
        if convention.masks and not told.masks:
            found.append(f"the masks {convention.masks_text}")
        if found:
            evidence = f"The model was called with {'; '.join(found)}."
            fix = "If your code calls it in another way, give --layout, --pad-id or --masks."
            self.diagnosis.add("convention", evidence, fix, serious=False)
        if convention.pad_id is None and told.pad_id is None and self.subject.kind != "causal":
            evidence = "The model treats no id as padding, so padding was not probed."
            fix = "If you pad your batches, it sees that: give --pad-id N. If not: --pad-id none."
            self.diagnosis.add("convention", evidence, fix, serious=False)

    def report_leak(self, code: str, evidence: str) -> None:
        """Without a mask that it could have been given, a sound model leaks too."""
        left_out, seen = self.subject.convention.left_out, self.subject.operations()
        has_own = {"future-leak": seen.makes_a_mask, "padding-leak": bool(seen.compared_with)}
        if not left_out or has_own.get(code, True):
            self.report(code, evidence)
        elif not any(note.code == "masks-unknown" for note in self.diagnosis.notes):
            evidence = f"Leaks were not judged: the model was called without {', '.join(left_out)}."
            fix = f"Give the Python that makes them from the ids src and tgt: {MASKS_EXAMPLE}."
            self.diagnosis.add("masks-unknown", evidence, fix, serious=False)

    def stays_finite(self) -> bool:
        subject = self.subject
        for rows in BATCH_SIZES:
            for padded in (False, True):
                if culprit := first_non_finite(subject, subject.inputs(rows, padded=padded)):
                    batch = "a batch with some padding" if padded else "ordinary tokens"
                    self.report("non-finite", f"On {batch}, {culprit} made NaN or infinity first.")
                    return False
        gradients = self.test.gradients(subject.inputs(len(self.test.targets), padded=True))
        if broken := [n for n, g in gradients.items() if g is not None and not g.isfinite().all()]:
            evidence = f"The logits are finite, but not the gradient of {broken[-1]}."
            self.report("non-finite", evidence)
            return False
        if subject.convention.pad_id is None:
            return True
        inputs = subject.inputs(3)
        inputs[0][1] = 0
        try:
            culprit = first_non_finite(subject, inputs)
        except WrongShape:
            culprit = None
        if culprit:
            evidence = f"Only on a row of nothing but padding, {culprit} makes NaN or infinity."
            self.report("non-finite", evidence, serious=False)
        return True

    def check_initialisation(self) -> None:
        loss, chance = self.test.loss().item(), self.test.chance
        sizes = activation_sizes(self.subject) or [(1.0, "")]
        (first, _), (largest, where) = sizes[0], max(sizes)
        if largest > BLOWN_UP * max(first, 1):
            evidence = f"Activations grow from a size of {first:.3g} to {largest:.3g}, in {where}."
            self.report("bad-initialisation", evidence)
        elif loss > chance + FAR_ABOVE_CHANCE / 2:
            evidence = f"The first loss is {loss:.3g}, where an even guess gives {chance:.3g}."
            self.report("bad-initialisation", evidence, serious=loss > chance + FAR_ABOVE_CHANCE)

    def check_scale(self) -> None:
        if found := divided_by_width(self.module, self.subject(*self.test.inputs)):
            width, d_k = found
            self.report(
                "attention-scale",
                f"Scores are divided by √{width}, the model's width, but a head's are sums of "
                f"{d_k} products. They are {math.sqrt(width / d_k):.2g} times too small.",
            )

    def find_leaks(self) -> None:
        subject, noise = self.subject, dependence.rounding_noise(self.subject)

        def leak(code: str, changes: Iterator[Change], when: str = "") -> None:
            if (
                not self.diagnosis.has(code)
                and (largest := max(changes, default=(0, "")))[0] > noise
            ):
                self.report_leak(code, f"{largest[1]} by {largest[0]:.2g}{when}.")

        for training in (False, True):  # a batch norm leaks only while it trains
            self.module.train(training)
            when = ", in training mode" if training else ""
            leak("batch-leak", dependence.on_batch_mates(subject), when)
            if subject.kind != "encoder":
                leak("future-leak", dependence.on_later_tokens(subject), when)
        self.module.eval()
        if dependence.is_random(subject):
            if not any(note.code == "random-in-eval" for note in self.diagnosis.notes):
                evidence = "Two calls in eval mode differ, so padding and order were not probed."
                fix = "Write F.dropout(x, p, self.training), or use nn.Dropout."
                self.diagnosis.add("random-in-eval", evidence, fix, serious=False)
            return
        leak("batch-leak", dependence.on_place_in_batch(subject))
        sides = list(range(len(self.test.inputs)))
        if self.diagnosis.has("future-leak"):  # then padding at the end leaks too, as a symptom
            sides.pop()
        leak("padding-leak", dependence.on_padding(subject, sides))

    def find_lacks(self) -> dict[str, str]:
        subject, noise = self.subject, dependence.rounding_noise(self.subject)
        lacking: dict[str, str] = {}
        probes = {"input-ignored": dependence.on_input, "no-position": dependence.on_order}
        for code in list(probes)[: 1 if subject.kind == "causal" else 2]:
            gap, what = max(probes[code](subject))
            if gap <= noise and not lacking:
                lacking[code] = f"{what} by only {gap:.2g}, which is rounding."
        gradients = self.test.gradients(subject.inputs(len(self.test.targets), padded=True))
        # A vector may be in use and have no effect, as a key's bias is: the softmax cancels it.
        dead = [
            n for n, g in gradients.items() if g is None or (g.squeeze().dim() > 1 and not g.any())
        ]
        if dead:
            lacking["dead-parameters"] = f"No gradient reaches {shorten(', '.join(dead), 600)}."
        elif count := self.test.unregistered():
            lacking["dead-parameters"] = (
                f"The logits depend on {counted(count, 'weight tensor')} that parameters() does "
                "not list, and that no optimizer will update."
            )
        return lacking

    def check_memorising(self) -> None:
        test, weights = self.test, sum(p.numel() for p in self.module.parameters())
        if frozen := [n for n, p in self.module.named_parameters() if not p.requires_grad]:
            evidence = f"requires_grad is off for {shorten(', '.join(frozen), 300)}."
            self.report("dead-parameters", evidence, serious=False)
        rate, losses = min(3 / math.sqrt(weights + 1), 0.008), []
        # As it would train; then without dropout, faster and slower, before giving up on it.
        for training, factor, steps in [(True, 1, 120), (False, 3, 150), (False, 0.2, 100)]:
            self.reset()
            self.module.train(training)
            losses.append(test.memorise(rate * factor, steps))
            if losses[-1] < test.goal:
                break
        self.module.eval()
        attempt = f"on {len(test.targets)} short rows, where an even guess gives {test.chance:.3g}"
        if min(losses) >= test.goal:
            evidence = f"At three rates, Adam got the loss no lower than {min(losses):.3g}"
            self.report("cannot-overfit", f"{evidence} {attempt}.")
        elif losses[0] > 0.85 * test.chance and len(losses) == 2:
            evidence = f"In training mode, though not in eval, the loss stays at {losses[0]:.3g}"
            self.report("cannot-overfit", f"{evidence} {attempt}.")
