"""Grade each piece alone, so that one slip is not blamed on the pieces that use it."""

import dis
from collections.abc import Iterator
from importlib import import_module
from itertools import combinations
from typing import Any
from unittest.mock import patch

import torch

from toushi.devices import manual_seed
from toushi.exercises.grades import PIECES, Grade
from toushi.exercises.probes.calling import Crash, Fault, Unwritten, describe_error
from toushi.exercises.probes.keywords import imitate
from toushi.exercises.stand_ins import MAY_RETURN_WEIGHTS, make_stand_ins
from toushi.messages import Message

PASSED = Grade("passed")


def grade_piece(name: str, names: dict[str, Any], earlier: dict[str, Grade]) -> Grade:
    """`names` are the globals of the student's file, and `earlier` has the grades so far."""
    if name not in names:
        hint = Message("homework-undefined", "The file does not define {name}.", name=name)
        return Grade("missing", hint)
    if _has_empty_body(names[name]):
        return Grade("missing", Message("homework-empty", "Not written yet."))
    faults = []
    try:
        for stand_ins in _list_stand_ins(earlier):
            fault = _find_fault(name, names, stand_ins)
            if fault is None:
                return PASSED
            faults.append(fault)
    except Unwritten as unwritten:
        return Grade("missing", unwritten.args[0])
    if any(grade.status == "failed" for grade in earlier.values()) and _works_as_it_is(name, names):
        return PASSED
    return Grade("failed", min(faults, key=lambda fault: isinstance(fault, Crash)).args[0])


def _list_stand_ins(earlier: dict[str, Grade]) -> Iterator[dict[str, Any]]:
    """Yield stand-ins for what has not passed, in each form that the student's own may have had."""
    unpassed = {name for name, grade in earlier.items() if grade.status != "passed"}
    doubtful = [name for name in MAY_RETURN_WEIGHTS if name in unpassed]
    for count in range(len(doubtful) + 1):
        for returning_weights in combinations(doubtful, count):
            stand_ins = make_stand_ins(returning_weights)
            yield {name: piece for name, piece in stand_ins.items() if name in unpassed}


def _works_as_it_is(name: str, names: dict[str, Any]) -> bool:
    """A piece may make up for another's slip, or use a part of it that no stand-in has."""
    try:
        return _find_fault(name, names, {}) is None
    except Unwritten:
        return False


def _find_fault(name: str, names: dict[str, Any], stand_ins: dict[str, Any]) -> Fault | None:
    checks = import_module(f"toushi.exercises.pieces.{PIECES[name]}")
    manual_seed(0)
    try:
        stand_ins = {piece: imitate(x, names.get(piece)) for piece, x in stand_ins.items()}
        with patch.dict(names, stand_ins), torch.enable_grad():
            checks.check(names[name], names)
    except Fault as fault:
        return fault
    except Unwritten:
        raise
    except Exception as error:  # the piece returned something that no check foresaw
        return Crash(describe_error(error))
    return None


def _has_empty_body(piece: Any) -> bool:
    """Return whether a function, or a module's `forward`, has only `pass`, `...` or a docstring."""
    code = getattr(getattr(piece, "forward", piece), "__code__", None)
    return code is not None and all(
        step.opname in ("RESUME", "NOP", "RETURN_VALUE")
        or ("CONST" in step.opname and step.argval is None)
        for step in dis.get_instructions(code)
    )
