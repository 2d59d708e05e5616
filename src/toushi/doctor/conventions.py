"""Find out how a model wants to be called, so that no wrong guess is reported as its fault."""

import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Literal, NamedTuple

from torch import Tensor, nn

from toushi.doctor import dependence
from toushi.doctor.operations import Operations
from toushi.doctor.outside_masks import could_hide_future, find_role, guess_masks, write_call
from toushi.doctor.subject import Convention, Subject, WrongShape
from toushi.doctor.usual_masks import list_usual_masks
from toushi.errors import InputError, unknown
from toushi.messages import Message, counted
from toushi.user_code import describe_exception

LAYOUTS = ("batch-first", "sequence-first")
_HEAD_NAME = re.compile(r"generat|proj|head|out|fc|linear|classif|final|predict|vocab")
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
        self.signature = subject.convention.signature
        self.parameters = self.signature.masks

    def find(self) -> Convention:
        """Return the first convention under which all is well, or else the most telling one."""
        trials: list[_Trial] = []
        for sequence_first in self._list_layouts():
            for trial in self._run_trials(sequence_first):
                if not any(trial.symptoms):
                    return trial.convention
                trials.append(trial)
            if any(trial.symptoms.keeps_rows_apart for trial in trials):
                break  # this is the layout
        certain = [trial for trial in trials if trial.is_certain]
        # Once the file's masks are known, a call without them tells nothing.
        with_masks = [trial for trial in certain if trial.convention.masks]
        best = min(with_masks or certain, key=lambda trial: trial.symptoms)
        if best.symptoms.crashes and set(best.convention.left_out) & set(self.signature.required):
            raise describe_unknown_masks(self.subject)
        return best.convention

    def find_working(self) -> Convention:
        """Return any convention under which a call returns, or raise the likeliest one's error."""
        failures = []
        for sequence_first in self._list_layouts():
            for candidate, _ in self._list_candidates(sequence_first):
                needs_masks = set(candidate.left_out) & set(self.signature.required)
                completed = self._list_completions(candidate) if needs_masks else ()
                for convention in chain([candidate], completed):
                    subject = self.subject.with_convention(convention)
                    try:
                        subject(*subject.random_inputs(3))
                        return replace(convention, head=_find_unused_head(subject))
                    except WrongShape as error:
                        failures.append(error)
        raise failures[0]

    def find_likeliest(self) -> Convention:
        """Return the convention that the names suggest, without trying it."""
        candidates = self._list_candidates(self._list_layouts()[0])
        return next(convention for convention, is_certain in candidates if is_certain)

    def _list_layouts(self) -> list[bool]:
        layouts = [self.options.layout] if self.options.layout else LAYOUTS
        return [layout == "sequence-first" for layout in layouts]

    def _run_trials(self, sequence_first: bool) -> Iterator[_Trial]:
        knows_the_masks = False
        for candidate, is_certain in self._list_candidates(sequence_first):
            if knows_the_masks and not candidate.masks and self.signature.required:
                continue
            subject = self.subject.with_convention(candidate)
            seen = subject.record_operations()
            trial = self._try(self._add_what_was_seen(candidate, seen), is_certain)
            # The doctor's own masks must not hide a fault in the file's.
            if candidate.masks or not knows_the_masks:
                trial = self._add_usual_masks(trial)
            if candidate.masks and not self.options.masks:
                if trial.symptoms.crashes and not seen.wide_mask:  # they may be for something else
                    continue
                knows_the_masks |= is_certain
            yield trial

    def _try(self, convention: Convention, is_certain: bool) -> _Trial:
        symptoms = _find_symptoms(self.subject.with_convention(convention))
        return _Trial(convention, symptoms, is_certain)

    def _list_candidates(self, sequence_first: bool) -> Iterator[tuple[Convention, bool]]:
        """Yield each convention to try, and whether it is certain."""
        pad_id, base = self._choose_pad_id(), self.subject.convention
        plain = Convention(
            base.signature,
            base.lengths,
            pad_id,
            sequence_first,
            left_out=tuple(self.parameters),
            head=base.head,
        )
        call = partial(write_call, pad_id=pad_id or 0, sequence_first=sequence_first)
        masks = self.options.masks
        if masks is not None:
            if isinstance(masks, str) and callable(self.names.get(masks)):
                masks = call(masks, self.names[masks], "src") or masks
            yield self._add_masks(plain, masks), True
            return
        for guess in guess_masks(self.module, self.names, self.parameters, call, self.subject.kind):
            with suppress(InputError):
                convention = self._add_masks(plain, guess.expression)
                yield convention, guess.is_certain and self._masks_fit_their_sides(convention)
        yield plain, True

    def _add_usual_masks(self, trial: _Trial) -> _Trial:
        """Try the doctor's own masks for those that are left out, and keep them if they help."""
        convention, symptoms = trial.convention, trial.symptoms
        lacks_padding = convention.pad_id is None and self.subject.kind != "causal"
        if not convention.unjudged or not (symptoms.crashes or symptoms.leaks or lacks_padding):
            return trial
        padded = replace(convention, pad_id=self._assume_pad_id(convention))
        best = without = self._try(padded, trial.is_certain)
        for completed in self._list_completions(convention):
            if not any(best.symptoms):
                break
            best = min(best, self._try(completed, trial.is_certain), key=lambda x: x.symptoms)
        if best is without:
            return trial
        if symptoms.crashes and any(best.symptoms):
            return best._replace(convention=replace(best.convention, is_doubtful=True))
        return best

    def _list_completions(self, convention: Convention) -> Iterator[Convention]:
        kind, pad_id = self.subject.kind, self._assume_pad_id(convention)
        roles = {name: find_role(name, self.parameters, kind) for name in convention.left_out}
        if convention.unjudged == ("padding-leak",):  # it hides the future by itself
            roles = {x: "source" if kind == "causal" else role for x, role in roles.items()}
            roles = {name: role for name, role in roles.items() if role != "future"}
        choices = [{name: role for name, role in roles.items() if role}]
        if any(roles.get(name) == "future" for name in self.signature.required):
            # It may want only the padding, and hide the future by itself.
            choices += [{x: role.replace("future", "target") for x, role in choices[0].items()}]
        for known in filter(None, choices):
            for masks in list_usual_masks(known, pad_id, convention.sequence_first):
                yield replace(convention, usual_masks=masks, pad_id=pad_id)

    def _assume_pad_id(self, convention: Convention) -> int | None:
        """With the doctor's own masks, any id can be the padding."""
        return None if self.options.pad_id == "none" else convention.pad_id or 0

    def _choose_pad_id(self) -> int | None:
        if self.options.pad_id is None:
            return _find_declared_pad_id(self.module, self.names)
        return None if self.options.pad_id == "none" else self.options.pad_id

    def _add_masks(self, plain: Convention, masks: str | Callable[..., Any]) -> Convention:
        def make_masks(*ids: Tensor) -> dict[str, Any]:
            given = {"src": ids[0], "tgt": ids[-1], "ids": ids[0], "model": self.module}
            made = masks(*ids) if callable(masks) else eval(masks, {**self.names, **given})
            several = made if isinstance(made, tuple | list) else [made]
            return self._name_masks(several)

        text = masks if isinstance(masks, str) else getattr(masks, "__name__", type(masks).__name__)
        convention = replace(plain, masks=make_masks, masks_text=text)
        try:
            made = self.subject.with_convention(convention).make_example_masks()
        except Exception as error:
            raise InputError(
                "doctor-masks-fail",
                "--masks {masks} fails. {cause}",
                masks=text,
                cause=describe_exception(error),
            ) from None
        left_out = tuple(name for name in self.parameters if made.get(name) is None)
        return replace(convention, left_out=() if self.options.masks else left_out)

    def _name_masks(self, masks: Sequence[Any]) -> dict[str, Any]:
        """A user may give the other required arguments too, which the doctor would have made."""
        signature = self.signature
        with_extras = [x for x in signature.others if x in (*signature.required, *self.parameters)]
        for names in (with_extras, self.parameters):
            if len(masks) == len(names):
                return dict(zip(names, masks, strict=True))
        found = dict(zip(self.parameters, masks, strict=False))
        return _add_memory_mask(found, self.parameters, len(masks))

    def _masks_fit_their_sides(self, convention: Convention) -> bool:
        """A function may return its masks in another order than `forward` takes them."""
        masks = self.subject.with_convention(convention).make_example_masks()
        targets = [mask for name, mask in masks.items() if re.match("tgt|trg|target", name)]
        length = self.subject.lengths[-1]
        return all(length in getattr(mask, "shape", [length]) for mask in targets)

    def _add_what_was_seen(self, convention: Convention, seen: Operations) -> Convention:
        """Add the id that is treated as padding, and the leaks that a missing mask may cause."""
        compared, left_out, kind = seen.compared_with, convention.left_out, self.subject.kind
        if compared and self.options.pad_id is None and convention.pad_id not in compared:
            convention = replace(convention, pad_id=compared[0])
        unjudged = []
        may_be_its_job = any(could_hide_future(name, kind) for name in left_out)
        if kind != "encoder" and may_be_its_job and not seen.hides_future:
            unjudged.append("future-leak")
        if not seen.compares_the_source or convention.masks:
            roles = {find_role(name, self.parameters, kind) for name in left_out}
            if "source" in roles or (left_out and not seen.compares_the_source):
                unjudged.append("padding-leak")
        return replace(convention, unjudged=tuple(unjudged))


def describe_unknown_masks(subject: Subject) -> InputError:
    return InputError(
        "doctor-unknown-masks",
        "{module}.forward also takes {parameters}, and the doctor cannot tell how you make "
        "that. Give the Python that does, from the ids src and tgt, as in: {example}. If one "
        "of them is ids, check --kind.",
        module=type(subject.module).__name__,
        parameters=", ".join(subject.convention.signature.masks),
        example=MASKS_EXAMPLE,
    )


def _find_unused_head(subject: Subject) -> str:
    """Name a last layer that the model leaves to its training loop, as many tutorials do."""
    with subject.watch_calls() as (calls, _):
        output = subject(*subject.random_inputs(3))
    module = subject.module
    used = {re.split(r"[. ]", call.module)[0] for call in calls}
    unused = [name for name, _ in module.named_children() if name not in used]
    if unused and inspect.ismethod(getattr(module, "project", None)):
        unused.insert(0, "project")
    for name in filter(_HEAD_NAME.search, unused):
        if name == "generator" or output.size(-1) not in subject.table_sizes:
            with suppress(Exception):
                if getattr(module, name)(output).size(-1) != output.size(-1) or name == "generator":
                    return name
    return ""


def _add_memory_mask(found: dict[str, Any], parameters: list[str], count: int) -> dict[str, Any]:
    """Tutorials on torch's layers pass the source's padding twice."""
    source = [mask for name, mask in found.items() if re.match("src.*pad", name)]
    if count == len(parameters) - 1 and parameters[-1].startswith("memory") and source:
        return found | {parameters[-1]: source[0]}
    mismatch = Message(
        "doctor-mask-count",
        "It gives {count}, and forward takes {expected}: ({names}).",
        count=counted(count, "mask"),
        expected=len(parameters),
        names=", ".join(parameters),
    )
    raise ValueError(mismatch)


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
