"""The checks of a user's own module, once the doctor knows how to call it."""

import copy
import math
import re
from collections.abc import Iterator

from torch import Tensor

from toushi.console import shorten
from toushi.doctor import dependence
from toushi.doctor.attention import SLIPS, find_attention_slips
from toushi.doctor.conventions import MASKS_EXAMPLE
from toushi.doctor.dependence import BATCH_SIZES, Change
from toushi.doctor.findings import Diagnosis
from toushi.doctor.fixes import FIXES, WIDE_MASK_FIX
from toushi.doctor.graph import count_unregistered_weights
from toushi.doctor.learning import (
    ROWS,
    BackwardFails,
    MemorisationTest,
    activation_sizes,
    find_non_finite_module,
)
from toushi.doctor.subject import Subject, WrongShape
from toushi.errors import InputError
from toushi.messages import Message, counted, join_sentences

FAR_ABOVE_CHANCE = 4  # nats
BLOWN_UP = 50  # times the embeddings' size


def report_fault(
    diagnosis: Diagnosis, subject: Subject, code: str, evidence: str, *, serious: bool = True
) -> None:
    """Add a fault with its fix, unless the diagnosis has it already."""
    if diagnosis.has(code):
        return
    fix = FIXES[code]
    if code in ("shape-mismatch", "batch-leak"):
        cause = subject.record_operations().wide_mask
        if cause:
            evidence = join_sentences([cause, evidence])
            fix = WIDE_MASK_FIX
    diagnosis.add(code, evidence, fix, serious=serious)


class Examination:
    """Adds what it finds to `diagnosis`, and raises `WrongShape` if the module crashes."""

    def __init__(self, subject: Subject, diagnosis: Diagnosis) -> None:
        self.subject = subject
        self.module = subject.module
        self.diagnosis = diagnosis
        self.test = MemorisationTest(subject)  # its first call also builds any lazy layers
        self._sees_the_future = False  # even where that is not held against it
        self.first_state = copy.deepcopy(self.module.state_dict())

    def run(self, *, quick: bool = False) -> None:
        """With `quick`, only look for leaks, NaN and slips in the attention, and train nothing."""
        try:
            self._check_attention()
            if self.subject.convention.is_doubtful:  # any other symptom may come from the masks
                return
            if self._check_numbers():
                self._check_leaks()
                if not quick:
                    self._check_learning()
        except BackwardFails as error:
            self._report_backward_failure(str(error))
        finally:
            self.module.load_state_dict(self.first_state)

    def _check_numbers(self) -> bool:
        """Return whether they are finite. If they are not, no other check means anything."""
        evidence = self._find_non_finite()
        self.diagnosis.mark_checked("shape-mismatch", "non-finite")
        if evidence:
            self._report("non-finite", evidence)
            return False
        self._check_empty_row()
        return True

    def _check_learning(self) -> None:
        self._check_initialisation()
        # Small or zero initial weights hide faults, and fake them. So look before training and
        # after: a leak counts if it shows either time, and an unused part if it shows both times.
        unused = self._find_unused()
        self._check_frozen()
        self._check_memorisation()
        if all(parameter.isfinite().all() for parameter in self.module.parameters()):
            self._check_leaks()
            unused = {code: text for code, text in self._find_unused().items() if code in unused}
        for code, text in unused.items():
            self._report(code, text)
        self.diagnosis.mark_checked("input-ignored", "dead-parameters", "cannot-overfit")
        if self.subject.kind != "causal":
            self.diagnosis.mark_checked("no-position")

    def _report(self, code: str, evidence: str, *, serious: bool = True) -> None:
        report_fault(self.diagnosis, self.subject, code, evidence, serious=serious)

    def _report_backward_failure(self, cause: str) -> None:
        evidence = Message("doctor-backward-fails", "backward() fails: {cause}", cause=cause)
        if "inplace" not in cause:  # it may keep a cache between calls, which its user would clear
            raise InputError(evidence)
        self._report("backward-fails", evidence)

    def _gradients_with_padding(self) -> dict[str, Tensor | None]:
        return self.test.gradients(self.subject.random_inputs(ROWS, padded=True))

    def _find_non_finite(self) -> Message | None:
        subject = self.subject
        for rows in BATCH_SIZES:
            if module := find_non_finite_module(subject, subject.random_inputs(rows)):
                return Message(
                    "doctor-non-finite",
                    "On ordinary tokens, {module} made NaN or infinity first.",
                    module=module,
                )
            if module := find_non_finite_module(subject, subject.random_inputs(rows, padded=True)):
                return Message(
                    "doctor-non-finite-with-padding",
                    "On a batch with some padding, {module} made NaN or infinity first.",
                    module=module,
                )
        for name, gradient in reversed(self._gradients_with_padding().items()):
            if gradient is not None and not gradient.isfinite().all():
                return Message(
                    "doctor-non-finite-gradient",
                    "The logits are finite, but not the gradient of {name}.",
                    name=name,
                )
        return None

    def _check_empty_row(self) -> None:
        if self.subject.convention.pad_id is None:
            return
        inputs = self.subject.random_inputs(3)
        inputs[0][1] = 0
        try:
            module = find_non_finite_module(self.subject, inputs)
        except WrongShape:
            return
        if module:
            evidence = Message(
                "doctor-non-finite-empty-row",
                "Only on a row of nothing but padding, {module} makes NaN or infinity.",
                module=module,
            )
            self._report("non-finite", evidence, serious=False)

    def _check_initialisation(self) -> None:
        self.diagnosis.mark_checked("bad-initialisation")
        loss = self.test.loss().item()
        chance = self.test.chance
        sizes = activation_sizes(self.subject) or [(1.0, "")]
        first, _ = sizes[0]
        largest, module = max(sizes)
        if largest > BLOWN_UP * max(first, 1):
            evidence = Message(
                "doctor-activations-grow",
                "Activations grow from a size of {first:.3g} to {largest:.3g}, in {module}.",
                first=first,
                largest=largest,
                module=module,
            )
            self._report("bad-initialisation", evidence)
        elif loss > chance + FAR_ABOVE_CHANCE / 2 and not self._gives_hidden_states():
            evidence = Message(
                "doctor-first-loss",
                "The first loss is {loss:.3g}, where an even guess gives {chance:.3g}.",
                loss=loss,
                chance=chance,
            )
            self._report("bad-initialisation", evidence, serious=loss > chance + FAR_ABOVE_CHANCE)

    def _gives_hidden_states(self) -> bool:
        return self.test.choices in self.subject.widths - self.subject.table_sizes

    def _check_attention(self) -> None:
        slips = find_attention_slips(self.subject)
        if slips is None:
            return
        self.diagnosis.mark_checked(*SLIPS)
        for code, evidence in slips.items():
            self._report(code, evidence)

    def _check_leaks(self) -> None:
        subject = self.subject
        noise = dependence.rounding_noise(subject)
        for training in (False, True):  # a batch norm leaks only while it trains
            self.module.train(training)
            self._check_leak("batch-leak", dependence.change_other_rows(subject), noise)
            if subject.kind != "encoder":
                self._check_leak("future-leak", dependence.change_later_tokens(subject), noise)
        self.module.eval()
        if dependence.is_random(subject):
            self._note_randomness()
            return
        self._check_leak("batch-leak", dependence.reorder_rows(subject), noise)
        sides = list(range(len(self.test.inputs)))
        if subject.kind != "encoder" and self._sees_the_future:
            sides.pop()  # padding at the end leaks too, as a symptom
        self._check_leak("padding-leak", dependence.add_padding(subject, sides), noise)

    def _check_leak(self, code: str, changes: Iterator[Change], noise: float) -> None:
        if self.diagnosis.has(code):
            return
        largest = max(changes, default=Change(0, ""))
        if largest.probe:
            self.diagnosis.mark_checked(code)
        if not largest.gap > noise:  # also if either is NaN
            return
        self._sees_the_future |= code == "future-leak"
        if code in self.subject.convention.unjudged:
            self.diagnosis.checked.remove(code)
            self._note_missing_masks()
        else:
            self._report(code, largest.describe_leak(training=self.module.training))

    def _note_missing_masks(self) -> None:
        if self.diagnosis.has_note("masks-unknown"):
            return
        evidence = Message(
            "doctor-masks-left-out",
            "Leaks were not judged: the doctor could not find the right {masks}.",
            masks=", ".join(self.subject.convention.left_out),
        )
        fix = Message(
            "fix-masks-unknown",
            "Give the Python that makes them from the ids src and tgt: {example}.",
            example=MASKS_EXAMPLE,
        )
        self.diagnosis.add("masks-unknown", evidence, fix, serious=False)

    def _note_randomness(self) -> None:
        if self.diagnosis.has_note("random-in-eval"):
            return
        evidence = Message(
            "doctor-random-in-eval",
            "Two calls in eval mode differ, so padding and order were not probed.",
        )
        fix = Message(
            "fix-random-in-eval", "Write F.dropout(x, p, self.training), or use nn.Dropout."
        )
        self.diagnosis.add("random-in-eval", evidence, fix, serious=False)

    def _find_unused(self) -> dict[str, Message]:
        """Return any evidence that the input, its order or some weights have no effect."""
        noise = dependence.rounding_noise(self.subject)
        changes = {"input-ignored": dependence.change_input(self.subject)}
        if self.subject.kind != "causal":
            changes["no-position"] = dependence.reorder_tokens(self.subject)
        unused = {}
        for code, (gap, probe) in changes.items():
            if gap <= noise:
                unused[code] = Message(
                    "doctor-no-effect",
                    "{probe} by only {gap:.2g}, which is rounding.",
                    probe=probe,
                    gap=gap,
                )
                break  # a model that ignores its input ignores the order too
        if evidence := self._find_dead_parameters():
            unused["dead-parameters"] = evidence
        return unused

    def _find_dead_parameters(self) -> Message | None:
        # A vector may be in use and have no effect, as a key's bias is: the softmax cancels it.
        # And so few tokens may never be routed to one of many experts.
        elsewhere = self.test.list_weights_of_other_outputs()
        dead = [
            name
            for name, gradient in self._gradients_with_padding().items()
            if name not in elsewhere and not re.search(r"experts\.\d", name)
            if gradient is None or (gradient.squeeze().dim() > 1 and not gradient.any())
        ]
        if dead:
            names = shorten(", ".join(dead), 600)
            return Message("doctor-no-gradient", "No gradient reaches {names}.", names=names)
        if count := count_unregistered_weights(self.module, self.test.loss()):
            return Message(
                "doctor-unregistered-weights",
                "The logits depend on {tensors} that parameters() does not list, and that no "
                "optimizer will update.",
                tensors=counted(count, "weight tensor"),
            )
        return None

    def _check_frozen(self) -> None:
        frozen = [name for name, x in self.module.named_parameters() if not x.requires_grad]
        if frozen:
            names = shorten(", ".join(frozen), 300)
            evidence = Message("doctor-frozen", "requires_grad is off for {names}.", names=names)
            self._report("dead-parameters", evidence, serious=False)

    def _check_memorisation(self) -> None:
        test = self.test
        weights = sum(parameter.numel() for parameter in self.module.parameters())
        rate = min(3 / math.sqrt(weights + 1), 0.008)
        losses = []
        # As it would train; then without dropout, faster and slower, before giving up on it.
        for training, factor, steps in [(True, 1, 120), (False, 3, 150), (False, 0.2, 100)]:
            self.module.load_state_dict(self.first_state)
            self.module.train(training)
            losses.append(test.memorise(rate * factor, steps))
            if losses[-1] < test.goal:
                break
        self.module.eval()
        if min(losses) >= test.goal:
            evidence = Message(
                "doctor-cannot-overfit",
                "At three learning rates, Adam got the loss no lower than {loss:.3g} on {rows} "
                "short rows, where an even guess gives {chance:.3g}.",
                loss=min(losses),
                rows=ROWS,
                chance=test.chance,
            )
            self._report("cannot-overfit", evidence)
        elif losses[0] > 0.85 * test.chance and len(losses) == 2:
            evidence = Message(
                "doctor-cannot-overfit-in-training",
                "In training mode, though not in eval, the loss stays at {loss:.3g} on {rows} "
                "short rows, where an even guess gives {chance:.3g}.",
                loss=losses[0],
                rows=ROWS,
                chance=test.chance,
            )
            self._report("cannot-overfit", evidence)
