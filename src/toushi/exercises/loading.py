"""Run a student's file for its definitions, whatever else they have left in it."""

import ast
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from toushi.errors import InputError
from toushi.exercises.probes.calling import describe_error
from toushi.messages import Message, join_lines
from toushi.user_code import DEFINITIONS, describe_line, list_future_imports, run_until_model_call


def load_homework(path: Path, name: str) -> tuple[dict[str, Any], str]:
    """Return the file's globals, and a notice if a statement failed. `name` is for messages.

    Once the file fails or calls a model, as its own training would, only its definitions run.
    """
    statements = _parse(path, name)
    future = list_future_imports(statements)
    module = sys.modules["student"] = ModuleType("student")
    module.__file__ = str(path)
    sys.path.append(str(path.parent))  # last, or a classmate's profile.py could replace Python's
    has_stopped = False
    notice = ""
    for statement in statements:
        if has_stopped and not isinstance(statement, DEFINITIONS | ast.Assign):
            continue
        try:
            has_stopped |= not run_until_model_call([*future, statement], path, vars(module))
        except (Exception, SystemExit) as error:
            if not (has_stopped and isinstance(statement, ast.Assign)):  # as was to be expected
                notice = notice or _describe_failure(name, error)
            has_stopped = True
    torch.set_default_dtype(torch.float32)  # the file may have changed it
    return vars(module), notice


def _describe_failure(name: str, error: BaseException) -> Message:
    return Message(
        "homework-graded-anyway",
        "{path}: {failure}\nThe pieces are graded all the same. Put code that tries them out "
        'under if __name__ == "__main__":',
        path=name,
        failure=describe_error(error),
    )


def _parse(path: Path, name: str) -> list[ast.stmt]:
    try:
        return ast.parse(path.read_bytes()).body
    except (OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or getattr(error, "msg", None) or str(error)
        failure = Message(
            "homework-unreadable",
            "{place}: Python cannot read this, so nothing is graded: {cause}",
            place=describe_line(name, getattr(error, "lineno", None)),
            cause=cause,
        )
        advice = Message(
            "homework-needs-utf-8",
            "Save the file as UTF-8. In code, use English punctuation ( ) , : and plain spaces.",
        )
        is_about_characters = re.search("character|decode|null bytes|UTF-8", cause)
        raise InputError(join_lines([failure, advice if is_about_characters else ""])) from None
