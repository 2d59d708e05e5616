"""Find out how a model wants to be called, so that no wrong guess is reported as its fault."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

from torch import Tensor, nn

from toushi.doctor import dependence
from toushi.doctor.loading import required_parameters
from toushi.doctor.outside_masks import guess_masks, mask_parameters, write_call
from toushi.doctor.subject import LENGTH, Convention, Subject, WrongShape
from toushi.errors import InputError, unknown

LAYOUTS = ("batch-first", "sequence-first")
MASKS_EXAMPLE = '--masks "make_src_mask(src), make_tgt_mask(tgt)"'


class CallOptions(NamedTuple):
    """How the user says that the model is called. The doctor finds out what is left as None."""

    masks: str | Callable[..., Any] | None = None
    pad_id: int | Literal["none"] | None = None
    layout: str | None = None


class Symptoms(NamedTuple):
    """What goes wrong under a convention. The gravest is first, so `min` finds the best one."""

    crashes: bool = False
    is_not_finite: bool = False
    mixes_rows: bool = False
    leaks: int = 0

    @property
    def keeps_rows_apart(self) -> bool:
        return not (self.crashes or self.is_not_finite or self.mixes_rows)


class _Trial(NamedTuple):
    convention: Convention
    symptoms: Symptoms
    is_certain: bool  # whether a fault under this convention can be blamed on the model


class ConventionFinder:
    """Tries each layout and each way to make the masks. `names` are those of the model's file."""

    def __init__(self, subject: Subject, names: Mapping[str, Any], options: CallOptions) -> None:
        if options.layout not in (None, *LAYOUTS):
            raise unknown("--layout", str(options.layout), LAYOUTS)
        self.subject = subject
        self.module = subject.module
        self.names = names
        self.options = options
        self.sides = 2 if subject.kind == "seq2seq" else 1
        self.parameters = mask_parameters(self.module, self.sides)
        self.required = required_parameters(self.module.forward)[self.sides :]

    def find(self) -> Convention:
        trials: list[_Trial] = []
        layouts = [self.options.layout] if self.options.layout else LAYOUTS
        for layout in layouts:
            for candidate, is_certain in self._list_candidates(layout == "sequence-first"):
                convention = self._find_pad_id_and_head(candidate)
                symptoms = _find_symptoms(self.subject.with_convention(convention))
                if not any(symptoms):
                    return convention
                trials.append(_Trial(convention, symptoms, is_certain))
            if any(trial.symptoms.keeps_rows_apart for trial in trials):
                break  # this is the layout
        if not trials:
            raise self._unknown_masks_error()
        # Once the file's masks are known, a call without them tells nothing.
        with_masks = [trial for trial in trials if trial.convention.masks and trial.is_certain]
        best = min(with_masks or trials, key=lambda trial: trial.symptoms)
        if not best.is_certain:
            raise self._unknown_masks_error()
        return best.convention

    def _list_candidates(self, sequence_first: bool) -> Iterator[tuple[Convention, bool]]:
        """Yield each convention to try, and whether it is certain."""
        pad_id = self._choose_pad_id()
        plain = Convention(pad_id, sequence_first, left_out=tuple(self.parameters))
        call = partial(write_call, pad_id=pad_id or 0, sequence_first=sequence_first)
        masks = self.options.masks
        if masks is not None:
            if isinstance(masks, str) and callable(self.names.get(masks)):
                masks = call(masks, self.names[masks], "src") or masks
            yield self._add_masks(plain, masks), True
            return
        for guess in guess_masks(self.module, self.names, self.parameters, call, self.sides == 2):
            with suppress(InputError):
                convention = self._add_masks(plain, guess.expression)
                yield convention, guess.is_certain and self._masks_fit_their_sides(convention)
        if not self.required:
            yield plain, True

    def _choose_pad_id(self) -> int | None:
        if self.options.pad_id is None:
            return _find_declared_pad_id(self.module, self.names)
        return None if self.options.pad_id == "none" else self.options.pad_id

    def _add_masks(self, plain: Convention, masks: str | Callable[..., Any]) -> Convention:
        def make_masks(*ids: Tensor) -> dict[str, Any]:
            given = {"src": ids[0], "tgt": ids[-1], "ids": ids[0], "model": self.module}
            made = masks(*ids) if callable(masks) else eval(masks, {**self.names, **given})
            several = made if isinstance(made, tuple | list) else [made]
            found = dict(zip(self.parameters, several, strict=False))
            if len(several) != len(self.parameters):
                found = _add_memory_mask(found, self.parameters, len(several))
            return found

        text = masks if isinstance(masks, str) else getattr(masks, "__name__", "the function")
        convention = replace(plain, masks=make_masks, masks_text=text)
        try:
            made = self._make_example_masks(convention)
        except Exception as error:
            raise InputError(
                "doctor-masks-fail",
                "--masks {masks} fails. {kind}: {cause}",
                masks=text,
                kind=type(error).__name__,
                cause=error,
            ) from None
        left_out = tuple(name for name in self.parameters if made.get(name) is None)
        if self.options.masks is None and set(left_out) & set(self.required):
            raise self._unknown_masks_error()
        return replace(convention, left_out=() if self.options.masks else left_out)

    def _make_example_masks(self, convention: Convention) -> dict[str, Any]:
        subject = self.subject.with_convention(convention)
        return convention.make_masks(subject.to_own_layout(subject.random_inputs(3)))

    def _masks_fit_their_sides(self, convention: Convention) -> bool:
        """A function may return its masks in another order than `forward` takes them."""
        masks = self._make_example_masks(convention)
        targets = [mask for name, mask in masks.items() if re.match("tgt|trg|target", name)]
        return all(LENGTH in getattr(mask, "shape", [LENGTH]) for mask in targets)

    def _find_pad_id_and_head(self, convention: Convention) -> Convention:
        """Add what one call shows: the id that is treated as padding, and a head left unused."""
        subject = self.subject.with_convention(convention)
        with subject.watch_calls() as (calls, _):
            compared = subject.record_operations().compared_with
        if compared and self.options.pad_id is None and convention.pad_id not in compared:
            convention = replace(convention, pad_id=compared[0])
        # One well-known tutorial leaves the last layer, by this name, to the training loop.
        head = getattr(self.module, "generator", None)
        if isinstance(head, nn.Module) and not any(x.module.startswith("generator") for x in calls):
            convention = replace(convention, head=head)
        return convention

    def _unknown_masks_error(self) -> InputError:
        return InputError(
            "doctor-unknown-masks",
            "{module}.forward also takes {parameters}, and the doctor cannot tell how you make "
            "that. Give the Python that does, from the ids src and tgt, as in: {example}. If one "
            "of them is ids, check --kind.",
            module=type(self.module).__name__,
            parameters=", ".join(self.parameters),
            example=MASKS_EXAMPLE,
        )


def _add_memory_mask(found: dict[str, Any], parameters: list[str], count: int) -> dict[str, Any]:
    """Tutorials on torch's layers pass the source's padding twice."""
    source = [mask for name, mask in found.items() if re.match("src.*pad", name)]
    if count == len(parameters) - 1 and parameters[-1].startswith("memory") and source:
        return found | {parameters[-1]: source[0]}
    raise ValueError(f"it gives {count}, and forward takes {', '.join(parameters) or 'none'}")


def _find_declared_pad_id(module: nn.Module, names: Mapping[str, Any]) -> int | None:
    places = [*map(vars, module.modules()), names]
    found = (
        value
        for place in places
        for name, value in place.items()
        if re.search(r"(^|_)pad(ding)?(_token)?(_i(d|dx|ndex))?$", name.lower())
        if type(value) is int and value >= 0
    )
    return next(found, None)


def _find_symptoms(subject: Subject) -> Symptoms:
    def leaks(changes: Iterator[dependence.Change]) -> bool:
        return any(change.gap > noise for change in changes)

    try:
        if not math.isfinite(subject(*subject.random_inputs(3, padded=True)).sum().item()):
            return Symptoms(is_not_finite=True)
        noise = dependence.rounding_noise(subject)
        is_steady = not dependence.is_random(subject)
        mixes_rows = leaks(dependence.change_other_rows(subject)) or (
            is_steady and leaks(dependence.reorder_rows(subject))
        )
        future = subject.kind != "encoder" and leaks(dependence.change_later_tokens(subject))
        padding = is_steady and leaks(dependence.add_padding(subject, [0]))
    except WrongShape:
        return Symptoms(crashes=True)
    return Symptoms(mixes_rows=mixes_rows, leaks=future + padding)
