"""Run a user's file for its definitions and its settings, but not for its training."""

import ast
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from toushi.data.readers.text import require_file
from toushi.devices import manual_seed
from toushi.doctor import statements
from toushi.doctor.building import Builder, TooLarge, limiting_weights
from toushi.doctor.candidates import Candidates
from toushi.doctor.project import Project
from toushi.doctor.sizes import UNKNOWN, Sizes, is_size
from toushi.doctor.statements import DEFINITIONS, is_setting, list_names
from toushi.errors import InputError
from toushi.messages import Message

MAX_WEIGHTS = 70_000_000


class _ModelCalled(BaseException):
    """No `except Exception` of the file's can hold it back."""


class Script:
    """The file runs as an import would run it, until it builds a layer, fails or meets its guard.

    Of the rest, `Settings` runs only a part. So it cannot save untrained weights over good ones.
    """

    def __init__(self, path: Path, entry: str) -> None:
        require_file(path)
        self.path = path
        try:
            self.tree = ast.parse(path.read_bytes(), path)
        except (SyntaxError, ValueError) as error:
            raise InputError(self._describe_failure(error)) from None
        self.project = Project(path, self.tree)
        self.names: dict[str, Any] = vars(self.project.module)
        self.candidates = Candidates(self.names, self.project.owns)
        self.entry = entry
        self.needed = statements.list_needed_names(self.tree, entry)
        self.failures: dict[str, Message] = {}  # by the name that is missing, or "" for none
        self.rest: list[ast.stmt] = []

    def run_beginning(self) -> None:
        manual_seed(0)
        for number, statement in enumerate(self.tree.body):
            is_definition = isinstance(statement, DEFINITIONS)
            try:
                with limiting_weights(MAX_WEIGHTS if is_definition else 0):
                    has_run = not statements.is_main_guard(statement) and self.run(statement)
            except TooLarge:
                has_run = False
            if not has_run and not is_definition:  # a missing package may serve only the plots
                self.rest = self.tree.body[number:]
                return

    def run(self, statement: ast.stmt, names: dict[str, Any] | None = None) -> bool:
        """Return whether it ran to its end. A failure matters only if no model comes of it."""
        future = [x for x in self.tree.body if getattr(x, "module", None) == "__future__"]
        if self.failures:  # an annotation may name something from a missing package
            future += ast.parse("from __future__ import annotations").body
        try:
            with register_module_forward_pre_hook(_stop):
                code = compile(ast.Module([*future, statement], []), self.path, "exec")
                exec(code, self.names if names is None else names)
        except _ModelCalled:
            return False
        except (Exception, SystemExit) as error:
            self.note_failure(statement, error)
            return False
        return True

    def note_failure(self, statement: ast.stmt, error: BaseException) -> None:
        missing = list_names(statement, ast.Store)
        if isinstance(statement, ast.Import | ast.ImportFrom):
            missing = {(x.asname or x.name).partition(".")[0] for x in statement.names}
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            missing = {statement.name}
        else:
            missing.add("")
        failure = self.explain_name(error) or self._describe_failure(error)
        self.failures = dict.fromkeys(missing, failure) | self.failures

    def explain_name(self, error: BaseException) -> Message | None:
        """If the error is a name that the file failed to define, return that failure."""
        if not isinstance(error, NameError):
            return None
        return (
            self.failures.get(error.name or "") or self.failures.get("*") or self.failures.get("")
        )

    def locate(self, error: BaseException) -> str:
        """Return the file's name, with its last line in the traceback, if there is one."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
        if not lines:
            return str(self.path)
        return Message("doctor-script-line", "{path}, line {line}", path=self.path, line=lines[-1])

    def _describe_failure(self, error: BaseException) -> Message:
        return Message(
            "doctor-import-fails",
            "{place}: it fails to import. {kind}: {cause}",
            place=self.locate(error),
            kind=type(error).__name__,
            cause=error,
        )


class Settings:
    """Runs the definitions and the settings in the rest of a script, at one choice of sizes."""

    def __init__(self, script: Script, sizes: Sizes, max_weights: int) -> None:
        self.script = script
        self.sizes = sizes
        self.max_weights = max_weights
        self.met_a_large_model = False

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Afterwards the project's variables are as before, so other sizes can be tried."""
        with ExitStack() as self._undo:
            self._undo.callback(self.script.names.update, self.script.names.copy())
            self._undo.callback(self.script.names.clear)
            manual_seed(0)
            self.run(self.script.rest, self.script.names)
            self._adapt_globals()
            yield

    def run(self, block: list[ast.stmt], names: dict[str, Any]) -> None:
        for statement in block:
            match statement:
                case ast.If(test, body, orelse):
                    is_true = statements.is_main_guard(statement) or self._evaluate(test, names)
                    self.run(body if is_true and is_true is not UNKNOWN else orelse, names)
                case ast.With(body=body) | ast.Try(body=body):
                    self.run(body, names)
                case _:
                    self._run_simple(statement, names)

    def build(self, function: Any, names: dict[str, Any], /, *args: Any, **keywords: Any) -> Any:
        self._adapt_globals()
        with limiting_weights(self.max_weights):
            return Builder(names, self.sizes).call(function, args, **keywords)

    def _run_simple(self, statement: ast.stmt, names: dict[str, Any]) -> None:
        script = self.script
        is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign)
        stored = list_names(statement, ast.Store) if is_assignment else set()
        needed = stored & script.needed if names is script.names else set()
        # A size that takes work, such as a tokenizer's, is guessed instead.
        is_worth_work = any(name == script.entry or not is_size(name) for name in needed)
        try:
            with limiting_weights(self.max_weights), torch.no_grad():
                if self._run_constructor(statement, names):
                    return
                if (
                    isinstance(statement, DEFINITIONS)
                    or is_worth_work
                    or is_setting(statement, names)
                ):
                    script.run(statement, names)
        except TooLarge:
            self.met_a_large_model = True
            return
        for name in needed - names.keys() - {script.entry}:
            if (value := self.sizes.guess(name)) is not UNKNOWN:
                names[name] = value

    def _run_constructor(self, statement: ast.stmt, names: dict[str, Any]) -> bool:
        """Run `model = GPT(...).to(device)` with small sizes. Return False for anything else."""
        if not isinstance(statement, ast.Assign) or not isinstance(statement.targets[0], ast.Name):
            return False
        call, name = statement.value, statement.targets[0].id
        while isinstance(call, ast.Call) and not self._is_constructor(call, names):
            call = getattr(call.func, "value", ast.Constant(None))
        if not isinstance(call, ast.Call):
            return False
        try:
            names[name] = self._construct(call, names)
        except (Exception, SystemExit) as error:
            self.script.note_failure(statement, error)
            return True
        methods = ast.unparse(statement.value).removeprefix(ast.unparse(call))
        if methods and is_setting(rest := ast.parse(f"{name} = {name}{methods}").body[0], names):
            self.script.run(rest, names)
        return True

    def _is_constructor(self, call: ast.Call, names: dict[str, Any]) -> bool:
        function = statements.look_up(call.func, names)
        if statements.is_module_class(function):
            return not function.__module__.startswith("torch.")
        is_config = isinstance(function, type) and statements.makes_config(function.__name__)
        return is_config or self.script.candidates.is_factory(function)

    def _construct(self, call: ast.Call, names: dict[str, Any]) -> Any:
        args: list[Any] = []
        keywords: dict[str, Any] = {}
        for node in call.args:
            is_starred = isinstance(node, ast.Starred)
            value = self._evaluate(getattr(node, "value") if is_starred else node, names)  # noqa: B009
            args += value if is_starred else [value]
        for keyword in call.keywords:
            value = self._evaluate(keyword.value, names)
            keywords |= {keyword.arg: value} if keyword.arg else {} if value is UNKNOWN else value
        return self.build(statements.look_up(call.func, names), names, *args, **keywords)

    def _evaluate(self, node: ast.expr, names: dict[str, Any]) -> Any:
        """Return UNKNOWN for a value that takes work, or that depends on one that does."""
        if isinstance(node, ast.Call) and self._is_constructor(node, names):
            return self._construct(node, names)
        if not is_setting(node, names):
            return UNKNOWN
        try:
            return eval(compile(ast.Expression(node), self.script.path, "eval"), names)
        except (Exception, SystemExit):
            return UNKNOWN

    def _adapt_globals(self) -> None:
        """Layers may read their sizes from variables, of this file or of a `config.py`."""
        script = self.script
        for module in script.project.list_own_modules():
            names = vars(sys.modules[module])
            for name, value in list(names.items()):
                is_read = names is not script.names or name in script.needed
                if is_read and (adapted := self.sizes.adapt(name, value)) is not value:
                    self._undo.callback(names.__setitem__, name, value)
                    names[name] = adapted


def _stop(*_: object) -> None:
    raise _ModelCalled
