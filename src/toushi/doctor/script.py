"""Run a user's file for its definitions, as they have asked, but not for its training."""

import ast
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from torch.nn.modules.module import register_module_forward_pre_hook

from toushi.data.readers.text import require_file
from toushi.devices import manual_seed
from toushi.errors import InputError
from toushi.messages import Message

_DEFINITIONS = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef


class _ModelCalled(BaseException):
    """No `except Exception` of the file's can hold it back."""


class Script:
    """The file runs until it first calls a model, or fails. After that only its definitions do.

    So it cannot go on to save untrained weights over good ones.
    """

    def __init__(self, path: Path, entry: str) -> None:
        require_file(path)
        self.path = path
        module = ModuleType("toushi_patient")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module
        self.names: dict[str, Any] = vars(module)
        try:
            statements = ast.parse(path.read_bytes(), path).body
        except (SyntaxError, ValueError) as error:
            raise InputError(self._describe_import_failure(error)) from None
        manual_seed(0)
        with _as_a_script(path):
            self.failure = self._run(statements, entry)

    def locate(self, error: BaseException) -> str:
        """Return the file's name, with its last line in the traceback, if there is one."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
        if not lines:
            return str(self.path)
        return Message("doctor-script-line", "{path}, line {line}", path=self.path, line=lines[-1])

    def _describe_import_failure(self, error: BaseException) -> Message:
        return Message(
            "doctor-import-fails",
            "{place}: it fails to import. {kind}: {cause}",
            place=self.locate(error),
            kind=type(error).__name__,
            cause=error,
        )

    def _run(self, statements: list[ast.stmt], entry: str) -> Message | None:
        """Run the statements, and return the first failure among them."""
        future = [s for s in statements if getattr(s, "module", None) == "__future__"]
        definitions = [s for s in statements if isinstance(s, _DEFINITIONS)]
        needed = {entry, *_names_in(definitions, ast.Load)}
        has_stopped = False
        failure = None
        for statement in statements:
            is_setting = isinstance(statement, ast.Assign | ast.AnnAssign) and (
                needed & _names_in([statement], ast.Store)
            )
            if has_stopped and not (is_setting or statement in definitions):
                continue
            try:
                exec(compile(ast.Module([*future, statement], []), self.path, "exec"), self.names)
            except _ModelCalled:
                has_stopped = True
            except (Exception, SystemExit) as error:  # it matters only if no model comes of it
                has_stopped = True
                failure = failure or self._describe_import_failure(error)
        return failure


@contextmanager
def _as_a_script(path: Path) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise _ModelCalled

    sys.path.insert(0, str(path.resolve().parent))
    arguments = sys.argv
    sys.argv = [str(path)]
    try:
        with register_module_forward_pre_hook(stop):
            yield
    finally:
        sys.argv = arguments


def _names_in(statements: list[Any], use: type[ast.expr_context]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)}
