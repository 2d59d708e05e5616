"""Run the rest of a script: only its definitions and its settings, at one choice of sizes."""

import ast
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from toushi.devices import manual_seed
from toushi.doctor import statements
from toushi.doctor.building import Builder, TooLarge, limiting_weights
from toushi.doctor.script import Script
from toushi.doctor.sizes import UNKNOWN, Sizes, is_size
from toushi.doctor.statements import is_setting, list_names
from toushi.user_code import DEFINITIONS


class SizedScript:
    """A statement that builds more than `max_weights` is stopped, and noted."""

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
            if isinstance(node, ast.Starred):
                args += self._evaluate(node.value, names)
            else:
                args.append(self._evaluate(node, names))
        for keyword in call.keywords:
            value = self._evaluate(keyword.value, names)
            if keyword.arg:
                keywords[keyword.arg] = value
            elif value is not UNKNOWN:
                keywords |= value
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
