"""What --raw, --keep, --glossary and --memory ask for. A file is read again only if it changes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import regex

from toushi.config.options import flag
from toushi.errors import EncodingError, InputError
from toushi.paths import user_path
from toushi.tasks.translate.inference.glossary import Glossary, report_conflicts
from toushi.tasks.translate.inference.memory import Memory
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.reading.aid_files import read_memory, read_terms
from toushi.tasks.translate.reading.direction import Direction

Opened = TypeVar("Opened")


@dataclass
class Aids:
    segmenter: Segmenter | None  # these two: the run's own
    memory: Memory | None
    direction: Direction
    columns: str | None  # that --columns picked in the training tables
    longest: int  # characters of a memory's text
    _opened: dict[str, tuple[Any, Any]] = field(default_factory=dict)

    def chosen(
        self, asked: Mapping[str, Any]
    ) -> tuple[Segmenter | None, Memory | None, Glossary | None]:
        segmenter, memory, glossary = self.segmenter, self.memory, None
        if asked.get("raw") or segmenter is None:
            for name in filter(asked.get, ("keep", "glossary", "memory")):
                cause = "--raw" if asked.get("raw") else "a run whose sources have no words"
                raise InputError(f"{flag(name)} does not go with {cause}. Leave it out.")
            return None, None if asked.get("raw") else memory, None
        try:
            segmenter = (
                segmenter.with_keep_patterns(asked["keep"]) if asked.get("keep") else segmenter
            )
        except regex.error as error:
            raise InputError(f"--keep {error.pattern} is no regular expression: {error}.") from None
        if name := asked.get("glossary", ""):
            glossary = self._once("glossary", [name], self._glossary)
        if names := asked.get("memory"):
            read = partial(self._memory, asked.get("columns") or self.columns)
            memory = self._once("memory", names, read)
        return segmenter, memory, glossary

    def _glossary(self, paths: list[Path]) -> Glossary:
        glossary = Glossary(read_terms(paths[0], self.direction))
        report_conflicts(glossary, paths[0])
        return glossary

    def _memory(self, columns: str | None, paths: list[Path]) -> Memory:
        return Memory(read_memory(paths, self.direction, columns, self.longest))

    def _once(
        self, kind: str, names: Sequence[str], read: Callable[[list[Path]], Opened]
    ) -> Opened:
        paths = [user_path(name) for name in names]
        found = [(path.resolve(), path.stat()) for path in paths if path.exists()]
        version = [(path, status.st_mtime_ns, status.st_size) for path, status in found]
        known, opened = self._opened.get(kind, ([], None))
        is_gone = len(found) < len(paths)
        if is_gone and [path for path, *_ in known] == [path.resolve() for path in paths]:
            return opened  # a file that is moved while it is in use does not stop the work
        if is_gone or known != version:
            try:
                self._opened[kind] = version, read(paths)
            except EncodingError as error:
                raise InputError(
                    f"{error.place}: this is not UTF-8 text, as a {kind} must be. Save it as "
                    'UTF-8, which in Excel is "CSV UTF-8", or as an Excel workbook (.xlsx).'
                ) from None
        return self._opened[kind][1]
