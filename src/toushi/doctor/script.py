"""Run a user's file for its definitions and its settings, but not for its training."""

import ast
import traceback
from pathlib import Path
from typing import Any

from toushi.data.readers.text import require_file
from toushi.devices import manual_seed
from toushi.doctor import statements
from toushi.doctor.building import TooLarge, limiting_weights
from toushi.doctor.candidates import Candidates
from toushi.doctor.project import Project
from toushi.doctor.statements import list_names
from toushi.errors import InputError
from toushi.messages import Message
from toushi.user_code import (
    DEFINITIONS,
    describe_exception,
    describe_line,
    list_future_imports,
    run_until_model_call,
)

MAX_WEIGHTS = 70_000_000


class Script:
    """The file runs as an import would run it, until it builds a layer, fails or meets its guard.

    Of the rest, `SizedScript` runs only a part. So it cannot save untrained weights over good ones.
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
        future = list_future_imports(self.tree.body)
        if self.failures:  # an annotation may name something from a missing package
            future += ast.parse("from __future__ import annotations").body
        names = self.names if names is None else names
        try:
            return run_until_model_call([*future, statement], self.path, names)
        except (Exception, SystemExit) as error:
            self.note_failure(statement, error)
            return False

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
        return describe_line(self.path, lines[-1] if lines else None)

    def _describe_failure(self, error: BaseException) -> Message:
        return Message(
            "doctor-import-fails",
            "{place}: it fails to import. {cause}",
            place=self.locate(error),
            cause=describe_exception(error),
        )
