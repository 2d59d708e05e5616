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
from toushi.doctor.outside_masks import call_of, further_parameters, guesses
from toushi.doctor.subject import LENGTH, Convention, Subject, WrongShape
from toushi.errors import InputError, unknown

LAYOUTS = ("batch-first", "sequence-first")
MASKS_EXAMPLE = '--masks "make_src_mask(src), make_tgt_mask(tgt)"'


class CallOptions(NamedTuple):
    """What the user has said. The rest is to be found out."""

    masks: str | Callable[..., Any] | None = None
    pad_id: int | Literal["none"] | None = None
    layout: str | None = None


class Troubles(NamedTuple):
    """The gravest first, so that the least of several is the likeliest way to call the model."""

    crashes: bool = False
    is_not_finite: bool = False
    mixes_rows: bool = False
    leaks: int = 0


class Finder:
    def __init__(self, subject: Subject, names: Mapping[str, Any], told: CallOptions) -> None:
        """`names` are those of the model's file."""
        if told.layout not in (None, *LAYOUTS):
            raise unknown("--layout", str(told.layout), LAYOUTS)
        self.subject, self.module, self.names, self.told = subject, subject.module, names, told
        self.sides = 2 if subject.kind == "seq2seq" else 1
        self.parameters = further_parameters(self.module, self.sides)
        self.required = required_parameters(self.module.forward)[self.sides :]
        self.pad_id = _declared_pad_id(self.module, names) if told.pad_id is None else told.pad_id

    def convention(self) -> Convention:
        tried: list[tuple[Troubles, Convention, bool]] = []
        for layout in [self.told.layout] if self.told.layout else LAYOUTS:
            for convention, is_certain in self._candidates(layout == "sequence-first"):
                self.subject.convention = convention
                self.subject.convention = convention = self._completed(convention)
                if not any(troubles := _troubles(self.subject)):
                    return convention
                tried.append((troubles, convention, is_certain))
            if any(not any(troubles[:3]) for troubles, _, _ in tried):
                break  # rows keep apart, so this is the layout
        if not tried:
            raise self._asking_for_masks()
        # Once the file's masks are known, a call without them tells nothing.
        known = [entry for entry in tried if entry[1].masks and entry[2]]
        _, convention, is_certain = min(known or tried, key=lambda entry: entry[0])
        if not is_certain:
            raise self._asking_for_masks()
        return convention

    def _candidates(self, sequence_first: bool) -> Iterator[tuple[Convention, bool]]:
        """Each with whether a fault that shows under it can be blamed on the model."""
        pad_id = None if self.pad_id == "none" else self.pad_id
        plain = Convention(pad_id, sequence_first, left_out=(*self.parameters,))
        call = partial(call_of, pad_id=pad_id or 0, sequence_first=sequence_first)
        if (masks := self.told.masks) is not None:
            if isinstance(masks, str) and callable(function := self.names.get(masks)):
                masks = call(masks, function, "src") or masks
            yield self._with_masks(plain, masks), True
            return
        for guess in guesses(self.module, self.names, self.parameters, call, self.sides == 2):
            with suppress(InputError):
                self.subject.convention = convention = self._with_masks(plain, guess.expression)
                yield convention, guess.is_the_only_one and self._sides_agree()
        if not self.required:
            yield plain, True

    def _with_masks(self, plain: Convention, masks: str | Callable[..., Any]) -> Convention:
        def keywords(*ids: Tensor) -> dict[str, Any]:
            given = {"src": ids[0], "tgt": ids[-1], "ids": ids[0], "model": self.module}
            made = masks(*ids) if callable(masks) else eval(masks, {**self.names, **given})
            several = made if isinstance(made, tuple | list) else [made]
            found = dict(zip(self.parameters, several, strict=False))
            if len(several) != len(self.parameters):
                found = _with_memory_mask(found, self.parameters, len(several))
            return found

        text = masks if isinstance(masks, str) else getattr(masks, "__name__", "the function")
        self.subject.convention = convention = replace(plain, masks=keywords, masks_text=text)
        try:
            made = keywords(*self.subject.native(self.subject.inputs(3)))
        except Exception as error:
            raise InputError(f"--masks {text} fails. {type(error).__name__}: {error}") from None
        left_out = tuple(name for name in self.parameters if made.get(name) is None)
        if self.told.masks is None and set(left_out) & set(self.required):
            raise self._asking_for_masks()
        return replace(convention, left_out=() if self.told.masks else left_out)

    def _sides_agree(self) -> bool:
        """A function may return its masks in another order than `forward` takes them."""
        subject = self.subject
        masks = subject.convention.keywords(subject.native(subject.inputs(3))).items()
        targets = [mask for name, mask in masks if re.match("tgt|trg|target", name)]
        return all(LENGTH in getattr(mask, "shape", [LENGTH]) for mask in targets)

    def _completed(self, convention: Convention) -> Convention:
        """With what one call shows: the id that it treats as padding, and a head left unused."""
        with self.subject.watching() as (calls, _):
            compared = self.subject.operations().compared_with
        if compared and self.told.pad_id is None and convention.pad_id not in compared:
            convention = replace(convention, pad_id=compared[0])
        # One well-known tutorial leaves the last layer, by this name, to the training loop.
        head = getattr(self.module, "generator", None)
        if isinstance(head, nn.Module) and not any(x.module.startswith("generator") for x in calls):
            convention = replace(convention, head=head)
        return convention

    def _asking_for_masks(self) -> InputError:
        return InputError(
            f"{type(self.module).__name__}.forward also takes {', '.join(self.parameters)}, and "
            "the doctor cannot tell how you make that. Give the Python that does, from the ids "
            f"src and tgt, as in: {MASKS_EXAMPLE}. If one of them is ids, check --kind."
        )


def _with_memory_mask(found: dict[str, Any], parameters: list[str], count: int) -> dict[str, Any]:
    """Tutorials on torch's layers pass the source's padding twice."""
    source = [mask for name, mask in found.items() if re.match("src.*pad", name)]
    if count == len(parameters) - 1 and parameters[-1].startswith("memory") and source:
        return found | {parameters[-1]: source[0]}
    raise ValueError(f"it gives {count}, and forward takes {', '.join(parameters) or 'none'}")


def _declared_pad_id(module: nn.Module, names: Mapping[str, Any]) -> int | None:
    places = [*map(vars, module.modules()), names]
    found = (
        value
        for place in places
        for name, value in place.items()
        if re.search(r"(^|_)pad(ding)?(_token)?(_i(d|dx|ndex))?$", name.lower())
        if type(value) is int and value >= 0
    )
    return next(found, None)


def _troubles(subject: Subject) -> Troubles:
    def leaks(changes: Iterator[dependence.Change]) -> bool:
        return any(gap > noise for gap, _ in changes)

    try:
        if not math.isfinite(subject(*subject.inputs(3, padded=True)).sum().item()):
            return Troubles(is_not_finite=True)
        noise, is_steady = dependence.rounding_noise(subject), not dependence.is_random(subject)
        mixes_rows = leaks(dependence.on_batch_mates(subject)) or (
            is_steady and leaks(dependence.on_place_in_batch(subject))
        )
        future = subject.kind != "encoder" and leaks(dependence.on_later_tokens(subject))
        padding = is_steady and leaks(dependence.on_padding(subject, [0]))
    except WrongShape:
        return Troubles(crashes=True)
    return Troubles(mixes_rows=mixes_rows, leaks=future + padding)
