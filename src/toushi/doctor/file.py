"""Examine the model in a Python file, and a small copy of it if it is large."""

import os
import sys
import warnings
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from toushi.devices import using_threads
from toushi.doctor.building import TooLarge, count_weights
from toushi.doctor.conventions import CallOptions
from toushi.doctor.findings import Diagnosis
from toushi.doctor.loading import load_model
from toushi.doctor.model import check_flags, examine_model
from toushi.doctor.no_gpu import ignoring_a_missing_gpu
from toushi.doctor.script import MAX_WEIGHTS, Script
from toushi.doctor.sized_script import SizedScript
from toushi.doctor.sizes import Reduction, Sizes
from toushi.errors import InputError
from toushi.messages import Message, code_of, say

SMALL_MODEL = 1_000_000  # weights; up to here, a model is examined as it is
MAX_TRAINED = 10_000_000


class Request(NamedTuple):
    target: str  # what follows the colon in FILE.py:NAME
    kind: str | None
    vocab_size: int | None
    options: CallOptions


def examine_file(path: Path, request: Request) -> Diagnosis:
    check_flags(request.kind, request.vocab_size)
    script = Script(path, request.target.partition("(")[0].strip())
    with (
        script.project.importing(),
        ignoring_a_missing_gpu(),
        redirect_stdout(sys.stderr),  # what the user's code prints is not our result
        warnings.catch_warnings(action="ignore"),
    ):
        script.run_beginning()
        try:
            sizes = Sizes(Reduction.NONE, request.vocab_size)
            return _examine_at(SizedScript(script, sizes, SMALL_MODEL), request)
        except TooLarge:
            return _examine_reduced(script, request)


def _examine_reduced(script: Script, request: Request) -> Diagnosis:
    """A crash may come from sizes that no longer fit together, so then fewer are reduced."""
    outcomes: list[Diagnosis | InputError] = []
    for reduction in (Reduction.WIDTH, Reduction.DEPTH, Reduction.NONE):
        sizes = Sizes(reduction, request.vocab_size)
        try:
            diagnosis = _examine_at(SizedScript(script, sizes, MAX_WEIGHTS), request)
            if not (diagnosis.has("shape-mismatch") and sizes.reduced):
                return diagnosis
        except TooLarge:
            break
        except InputError as error:
            if code_of(error.message) not in ("doctor-build-fails", "doctor-cannot-call"):
                raise
            outcomes.append(error)
        else:
            outcomes.append(diagnosis)
        if not sizes.reduced:
            break
    if not outcomes:
        raise InputError(
            "doctor-too-large",
            "{path}: the model has over {limit:,} weights, and the doctor cannot tell how to make "
            'it smaller. Write a call with small sizes, in quotes: "{path}:NAME(...)"',
            path=script.path,
            limit=MAX_WEIGHTS,
        )
    if isinstance(outcomes[-1], InputError):
        raise outcomes[-1]
    return outcomes[-1]


def _examine_at(sized: SizedScript, request: Request) -> Diagnosis:
    script, is_a_call = sized.script, "(" in request.target
    with sized.applied(), Path(os.devnull).open("w", encoding="utf-8") as nowhere:
        module = load_model(sized, request.target)
        weights = count_weights(module)
        if weights > sized.max_weights and not is_a_call:  # copied layers register no weights
            raise TooLarge
        quick = weights > MAX_TRAINED and not is_a_call
        with using_threads(1 if weights < SMALL_MODEL else None), redirect_stdout(nowhere):
            diagnosis = examine_model(
                module, request.kind, request.vocab_size, request.options, script.names, quick=quick
            )
        notes = Diagnosis()
        if not request.target:
            _note_choice(notes, script, module)
        _note_sizes(notes, sized.sizes, is_named=bool(request.target))
    if quick:
        evidence = Message(
            "doctor-not-trained",
            "With {weights:,} weights, the model was too large for the checks that train it.",
            weights=weights,
        )
        notes.add("convention", evidence, _WRITE_A_CALL, serious=False)
    diagnosis.notes[:0] = notes.notes
    return diagnosis


_WRITE_A_CALL = Message(
    "fix-write-a-call", 'To choose the sizes, write the call, in quotes: "FILE.py:NAME(...)".'
)


def _note_choice(notes: Diagnosis, script: Script, module: nn.Module) -> None:
    candidates, parts = script.candidates, {type(part) for part in module.modules()}
    classes = [x for x in candidates.rank_classes() if x not in parts and candidates.is_whole(x)]
    if classes:
        evidence = Message(
            "doctor-other-models",
            "The doctor examined {module}, and not {others}.",
            module=type(module).__name__,
            others=", ".join(x.__name__ for x in classes),
        )
        fix = Message("fix-other-models", "To examine another, give FILE.py:NAME.")
        notes.add("convention", evidence, fix, serious=False)


def _note_sizes(notes: Diagnosis, sizes: Sizes, *, is_named: bool) -> None:
    if sizes.guessed:
        evidence = Message(
            "doctor-guessed-sizes",
            "The doctor found no value for some settings, and chose {settings}.",
            settings=_write_settings(sizes.guessed),
        )
        if is_named:
            say(evidence)
        else:
            notes.add("convention", evidence, _WRITE_A_CALL, serious=False)
    if sizes.reduced:
        evidence = Message(
            "doctor-reduced-sizes",
            "The model is large, so it was built with {settings}.",
            settings=_write_settings(sizes.reduced),
        )
        notes.add("convention", evidence, _WRITE_A_CALL, serious=False)


def _write_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())
