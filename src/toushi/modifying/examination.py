"""Before step 1, compare the modified model with the one that toushi built."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from toushi.data.batching import Batch, Examples
from toushi.devices import forked_rng, manual_seed
from toushi.doctor.attention import find_attention_slips
from toushi.doctor.fixes import FIXES
from toushi.doctor.subject import Subject, WrongShape
from toushi.errors import InputError
from toushi.messages import Message, muted, say, warn
from toushi.models.architecture import Architecture
from toushi.modifying import probes, trial
from toushi.modifying.modifier import ChangedModel, Modifier
from toushi.modifying.whole_model import has_other_forward, writes_text
from toushi.runs.format import Modification
from toushi.tasks import settings_for
from toushi.training.initialisation import new_model
from toushi.training.job import Job
from toushi.training.splits import Encoded, Splits

MAX_ROWS = 8
MAX_TOKENS = 512
MIN_CACHED_LENGTH = 128  # a model may write more than any example has


class Examiner:
    """Refuses a faulty model, and returns the job with its function on record."""

    def __init__(self, modifier: Modifier) -> None:
        self.modifier = modifier
        self._passed: dict[Architecture, Modification] = {}  # a plan may be made several times

    def __call__(self, job: Job, splits: Splits, examples: Encoded) -> Job:
        def examine() -> Modification:
            with forked_rng(job.hardware.device):
                return _Examination(self.modifier, job, examples.train).run(splits.valid)

        architecture = job.config.architecture
        if architecture not in self._passed:
            self._passed[architecture] = job.world.broadcast(examine)
        return replace(job, config=replace(job.config, modified_by=self._passed[architecture]))


@dataclass
class _Stock:
    """How the model behaves before the change."""

    kind: type[nn.Module]
    loss: float
    loss_calls: trial.Calls
    pad_id: int
    longest_text: int | None  # that it may write; None if it writes none
    # A task of the user's may not give `forward` the first tensors of a batch. Then it has none.
    inputs: Batch = ()
    forward_calls: trial.Calls | None = None
    absent_leaks: tuple[str, ...] = ()


class _Examination:
    def __init__(self, modifier: Modifier, job: Job, train: Examples) -> None:
        self.modifier = modifier
        self.name = modifier.name
        self.job = job
        self.batch = job.hardware.move(_choose_batch(train))
        self.longest_example = int(train.lengths.max())

    def run(self, valid: Any) -> Modification:
        stock = self._study_stock_model()
        change = self.modifier.apply(self._build_stock_model(), self.job.config.recipe.seed)
        change.model.to(self.job.hardware.device)
        self._check_output(change, stock)
        self._check_training_step(change, stock)
        probes.enlarge_small_weights(change.model.eval())
        with torch.no_grad():
            self._check_leaks(change, stock)
            keeps_cache = self._check_prediction(change, stock, valid)
        return Modification(self.name, change.checksum, keeps_cache)

    def _build_stock_model(self) -> nn.Module:
        return new_model(self.job.task, self.job.config, None)

    def _compute_loss(self, model: nn.Module) -> Tensor:
        manual_seed(0, self.job.hardware.device)
        with self.job.hardware.autocast():
            return self.job.task.loss(model.train(), self.batch, 0.0).total

    def _study_stock_model(self) -> _Stock:
        model: Any = self._build_stock_model().to(self.job.hardware.device)
        with trial.watch_calls(model) as calls:
            loss = self._compute_loss(model).item()
        pad_id = getattr(getattr(model, "encoder", None), "pad_id", None) or 0
        longest = None
        if writes_text(model):
            positions = model.decoder.embedding.positions
            longest = max(self.longest_example, MIN_CACHED_LENGTH)
            longest = longest if positions is None else min(longest, len(positions.table))
        stock = _Stock(type(model), loss, calls, pad_id, longest)

        probes.enlarge_small_weights(model.eval())
        with torch.no_grad(), suppress(Exception):
            inputs = probes.choose_inputs(model, self.batch)
            with trial.watch_calls(model) as calls:
                model(*inputs)
            stock.inputs, stock.forward_calls = inputs, calls
            stock.absent_leaks = (*probes.LeakProbes(model, inputs, pad_id).list_absent_leaks(),)
        return stock

    @torch.no_grad()
    def _check_output(self, change: ChangedModel, stock: _Stock) -> None:
        if stock.forward_calls is None:
            return
        with trial.explain_crash(self.name, change, stock.forward_calls):
            output = trial.describe_value(change.model.eval()(*stock.inputs))
        if output != (expected := stock.forward_calls.outputs[""]):
            raise InputError(
                "modify-wrong-result",
                "Given {inputs}, the model of {name} returned {output}, and not {expected}.",
                inputs=", ".join(map(trial.describe_value, stock.inputs)),
                name=self.name,
                output=output,
                expected=expected,
            )

    def _check_training_step(self, change: ChangedModel, stock: _Stock) -> None:
        model = change.model
        is_other_model = has_other_forward(model, stock.kind)
        if is_other_model and "" not in stock.loss_calls.outputs:
            raise InputError(
                "modify-forward-skipped",
                "The model of {name} has its own `forward`, but this task trains by calling the "
                "model's parts. Replace parts inside the model that you were given, and return it.",
                name=self.name,
            )
        with trial.explain_crash(self.name, change, stock.loss_calls) as calls:
            loss = self._compute_loss(model)
            trial.require_sound_loss(self.name, model, loss)
            loss.backward()
        if idle := trial.find_idle_parts(change, calls):
            self.modifier.tell(warn, idle)
        elif loss.item() == stock.loss and not change.new_modules and not change.new_weights:
            unchanged = Message(
                "modify-no-effect",
                "{name} adds no part and does not change the first loss. To replace a part, assign "
                "to its owner, as in: layer.feed_forward = MyLayer()",
                name=self.name,
            )
            self.modifier.tell(warn, unchanged)
        model.zero_grad()

    def _check_leaks(self, change: ChangedModel, stock: _Stock) -> None:
        if not stock.absent_leaks:
            unprobed = Message(
                "modify-not-probed",
                "The model of {name} was not probed for leaks, since the probes do not fit this "
                "task's inputs.",
                name=self.name,
            )
            return self.modifier.tell(warn, unprobed)
        try:
            longest = self.longest_example - 1  # a language model's row ends with a label
            found = probes.LeakProbes(change.model, stock.inputs, stock.pad_id, longest)
            for code in stock.absent_leaks:
                if evidence := found.find_leak(code):
                    raise self._finding_error(code, evidence)
        except WrongShape as error:
            raise self._finding_error("shape-mismatch", error.message) from None
        self._warn_of_slips(found.subject)
        if found.is_random:
            is_random = Message(
                "modify-random-in-eval",
                "The model of {name} is random in eval mode, so its answers will vary, and only "
                "a leak of the future was looked for. Draw only `if self.training`.",
                name=self.name,
            )
            return self.modifier.tell(warn, is_random)
        passed = Message(
            "modify-probes-passed",
            "The model of {name} has none of these faults: {codes}.",
            name=self.name,
            codes=", ".join(stock.absent_leaks),
        )
        self.modifier.tell(say, passed)

    @torch.enable_grad()
    def _warn_of_slips(self, subject: Subject) -> None:
        """Attention without its scaling may be the very experiment, so training goes on."""
        for code, evidence in (find_attention_slips(subject) or {}).items():
            slip = Message(
                "modify-attention-slip",
                "Doctor, {code}: {evidence}\n  Fix: {fix}",
                code=code,
                evidence=evidence,
                fix=FIXES[code],
            )
            self.modifier.tell(warn, slip)

    def _check_prediction(self, change: ChangedModel, stock: _Stock, valid: Any) -> bool:
        """Crash now, and not when training is over. Return whether a cache may be used."""
        task = self.job.task
        with trial.explain_crash(self.name, change), muted():
            if stock.longest_text is None:
                with suppress(InputError):  # so few examples may be too few to score
                    options = settings_for(type(task), "evaluate", {})
                    task.evaluate(change.model, task.sample(valid, 2), options)
                return True
            return bool(stock.inputs) and probes.probe_cache(
                change.model, stock.inputs, stock.longest_text
            )

    def _finding_error(self, code: str, evidence: str) -> InputError:
        return InputError(
            "modify-finding",
            "The doctor found a fault in the model of {name}, so nothing was trained.\n"
            "{code}\n  {evidence}\n  Fix: {fix}",
            name=self.name,
            code=code,
            evidence=evidence,
            fix=_FIXES.get(code) or FIXES[code],
        )


# The doctor's own fixes say to make masks. Here the layer is given them.
_FIXES = {
    "future-leak": Message(
        "modify-fix-future-leak",
        "Apply the `mask` that the layer is given, before the softmax: "
        "scores.masked_fill(~mask[:, None], float('-inf')). It is True where attention is allowed. "
        "Look too for any mean, norm or convolution along the sequence.",
    ),
    "padding-leak": Message(
        "modify-fix-padding-leak",
        "Apply the `mask` that the layer is given, which is False for padded keys. Leave padding "
        "out of any mean or convolution along the sequence as well.",
    ),
}


def _choose_batch(train: Examples) -> Batch:
    """Return a few examples. They differ in length, so that there is padding."""
    rows = np.random.default_rng(0).permutation(len(train.lengths))[:MAX_ROWS]
    count = max(MAX_TOKENS // int(train.lengths[rows].max()), 2)
    return train.batch(rows[:count], None)
