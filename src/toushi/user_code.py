"""Run a user's Python without its training, and describe the errors that it raises."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch.nn.modules.module import register_module_forward_pre_hook

from toushi.console import shorten
from toushi.errors import unknown
from toushi.messages import Message

DEFINITIONS = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef
MAX_ERROR_LENGTH = 400


class _ModelCalled(BaseException):
    """No `except Exception` of the file's can hold it back."""


def list_future_imports(statements: Sequence[ast.stmt]) -> list[ast.stmt]:
    """A statement that is compiled alone needs these in front of it."""
    return [x for x in statements if getattr(x, "module", None) == "__future__"]


def run_until_model_call(statements: list[ast.stmt], path: Path, names: dict[str, Any]) -> bool:
    """Run statements of the file. Return False if they call a model, as training would."""

    def stop(*_: object) -> None:
        raise _ModelCalled

    try:
        with register_module_forward_pre_hook(stop):
            exec(compile(ast.Module(statements, []), path, "exec"), names)
    except _ModelCalled:
        return False
    return True


def describe_exception(error: BaseException) -> str:
    """Return the exception's class and its text, in one short line."""
    if error.args and isinstance(error.args[0], Message):  # toushi raised it, inside their code
        return error.args[0]
    kind = type(error).__name__
    text = str(error)
    return f"{kind}: {shorten(' '.join(text.split()), MAX_ERROR_LENGTH)}" if text else kind


def describe_line(path: object, line: int | None) -> str:
    if not line:
        return str(path)
    return Message("line-of-code", "{path}, line {line}", path=path, line=line)


def describe_unknown_name(path: Path, name: str, known: Sequence[str]) -> Message:
    """Say that the file does not define `name`. `known` are its functions and classes."""
    if not known:
        return Message("no-definitions", "{path} defines no function and no class.", path=path)
    cause = unknown(Message("kind-name", "name"), name, known)
    return Message("undefined-name", "{path}: {cause}", path=path, cause=cause)
