"""Call a student's code, and describe a fault with the input that shows it."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from toushi.console import shorten
from toushi.messages import Message, join_lines
from toushi.user_code import describe_exception

Inputs = dict[str, Any]  # the arguments in their order, under the skeleton's names

MAX_NUMBERS_SHOWN = 48


class Fault(Exception):
    """The piece is wrong. The one argument is the hint."""


class Crash(Fault):
    """The piece raised an exception."""


class Unwritten(Exception):
    """The piece still raises NotImplementedError. The one argument is the hint."""


@dataclass
class Probe:
    """A student's function or module. Its arguments go by position, so it may rename them."""

    function: Callable[..., Any]
    setup: str = ""  # what else a student must know to repeat a call

    def call(self, inputs: Inputs) -> Any:
        copies = [x.clone() if isinstance(x, Tensor) else x for x in inputs.values()]
        try:
            result = self.function(*copies)
        except Fault as fault:
            raise self.fault(fault.args[0], inputs) from None
        except (Exception, SystemExit) as error:
            _raise_if_unwritten(error)
            raise Crash(join_lines([describe_error(error), *self._describe(inputs)])) from None
        for (name, given), copy in zip(inputs.items(), copies, strict=True):
            if isinstance(given, Tensor) and not torch.equal(given, copy):
                cause = Message(
                    "homework-changes-input",
                    "It changes its argument {name}, which the caller still needs. Write "
                    "x = x + y, and not x += y. Avoid methods whose names end in _.",
                    name=name,
                )
                raise self.fault(cause, inputs)
        return result

    def run(self, inputs: Inputs) -> Tensor:
        """Call it, and require a tensor."""
        result = self.call(inputs)
        if isinstance(result, tuple) and len(result) == 2:  # many books return the weights too
            result = result[0]
        if not isinstance(result, Tensor):
            cause = Message(
                "homework-not-a-tensor",
                "It returns {kind}, but it must return a tensor.",
                kind="None" if result is None else type(result).__name__,
            )
            raise self.fault(cause, inputs)
        return result

    def run_for_shape(self, inputs: Inputs, shape: tuple[int, ...]) -> Tensor:
        result = self.run(inputs)
        if result.shape != shape:
            raise self.fault(describe_wrong_shape(result, shape), inputs)
        return result

    def fault(self, cause: str, inputs: Inputs, expected: Any = None, got: Any = None) -> Fault:
        lines = self._describe(inputs, exact=expected is not None and expected.is_floating_point())
        if expected is not None:
            lines.append(Message("homework-expected", "Expected: {value}", value=_format(expected)))
        if got is not None:
            lines.append(Message("homework-got", "Yours:    {value}", value=_format(got)))
        return Fault(join_lines([cause, *lines]))

    def _describe(self, inputs: Inputs, exact: bool = False) -> list[str]:
        """Unless numbers are compared, any numbers of the same shape show the fault."""
        limit = MAX_NUMBERS_SHOWN if exact else 4
        arguments = [f"  {name} = {_format_argument(x, limit)}" for name, x in inputs.items()]
        return [self.setup, Message("homework-input", "The smallest input that fails:"), *arguments]


def describe_wrong_shape(result: Tensor, shape: tuple[int, ...]) -> Message:
    return Message(
        "homework-wrong-shape",
        "The result has the shape {got}, but it must have the shape {expected}.",
        got=tuple(result.shape),
        expected=tuple(shape),
    )


def describe_error(error: BaseException) -> Message:
    """Name the exception, and the last line of the student's file that led to it."""
    text = describe_exception(error)
    frame = _find_students_frame(error)
    if frame is None:
        return Message("homework-error", "It fails with {error}", error=text)
    return Message(
        "homework-error-at-line",
        "Line {line} fails with {error}\n  {code}",
        line=frame.lineno,
        error=text,
        code=shorten(frame.line or "", 120),
    )


def _find_students_frame(error: BaseException) -> traceback.FrameSummary | None:
    files = [
        frame.f_code.co_filename
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("toushi", "torch")
    ]
    frames = [x for x in traceback.extract_tb(error.__traceback__) if x.filename in files[:1]]
    return frames[-1] if frames else None


def _raise_if_unwritten(error: BaseException) -> None:
    """torch raises NotImplementedError too, as for `&` on floats. That is a crash."""
    frame = _find_students_frame(error) if isinstance(error, NotImplementedError) else None
    if frame and "NotImplementedError" in (frame.line or ""):
        hint = Message(
            "homework-unwritten",
            "Not written yet: line {line} still raises NotImplementedError.",
            line=frame.lineno,
        )
        raise Unwritten(hint) from None


def _format_argument(value: Any, limit: int) -> str:
    """Return Python that a student can paste."""
    if not isinstance(value, Tensor):
        return repr(value)
    if value.numel() > limit and value.is_floating_point():
        return f"torch.randn{tuple(value.shape)}"
    return f"torch.tensor({_round(value.tolist())})"


def _format(value: Tensor) -> str:
    if value.numel() > MAX_NUMBERS_SHOWN:
        return f"{tuple(value.shape)}: {_round(value.flatten()[:8].tolist())} ..."
    return str(_round(value.tolist()))


def _round(value: Any) -> Any:
    if isinstance(value, list):
        return [_round(item) for item in value]
    return round(value, 4) + 0.0 if isinstance(value, float) else value  # + 0.0 removes -0.0


def make_numbers(*shape: int) -> Tensor:
    """Return random numbers that are short to print."""
    return torch.randn(shape).round(decimals=1)


def is_close(first: Tensor, second: Tensor) -> bool:
    """Return whether two results are the same but for rounding. NaN equals nothing."""
    same_shape = first.shape == second.shape
    return same_shape and torch.allclose(first.double(), second.double(), rtol=1e-3, atol=2e-4)
