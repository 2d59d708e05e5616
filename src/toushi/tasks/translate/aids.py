"""What --raw, --keep, --glossary and --memory ask for. A file is read again only if it changes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import regex

from toushi.config.options import flag
from toushi.console import say
from toushi.errors import EncodingError, InputError
from toushi.paths import user_path
from toushi.tasks.translate.copies import Texts
from toushi.tasks.translate.glossary import Glossary, read_terms, report_conflicts
from toushi.tasks.translate.memory import Memory
from toushi.tasks.translate.pairs import Pair
from toushi.tasks.translate.pipeline.cutting import Cutter
from toushi.tasks.translate.pipeline.spans import SpanFinder

Opened = TypeVar("Opened")


@dataclass
class Aids:
    cutter: Cutter | None  # these two: the run's own
    memory: Memory | None
    column_names: Sequence[str]  # of the training data
    read_pairs: Callable[[list[Path], str | None], Iterable[Pair]]  # given paths and --columns
    _opened: dict[str, tuple[Any, Any]] = field(default_factory=dict)

    def chosen(
        self, asked: Mapping[str, Any]
    ) -> tuple[Cutter | None, Memory | None, Glossary | None]:
        cutter, memory, glossary = self.cutter, self.memory, None
        if asked.get("raw") or cutter is None:
            for name in filter(asked.get, ("keep", "glossary", "memory")):
                cause = "--raw" if asked.get("raw") else "a run whose sources have no words"
                raise InputError(f"{flag(name)} does not go with {cause}. Leave it out.")
            return None, None if asked.get("raw") else memory, None
        try:
            cutter = cutter.keeping(asked["keep"]) if asked.get("keep") else cutter
        except regex.error as error:
            raise InputError(f"--keep {error.pattern} is no regular expression: {error}.") from None
        if name := asked.get("glossary", ""):
            glossary = self._once("glossary", [name], partial(self._glossary, cutter.finder, name))
        if names := asked.get("memory"):
            read = partial(self._memory, cutter.finder, ", ".join(names), asked.get("columns"))
            memory = self._once("memory", names, read)
        return cutter, memory, glossary

    def _glossary(self, finder: SpanFinder, name: str, paths: list[Path]) -> Glossary:
        glossary = Glossary(_our_way_round(read_terms(paths[0], self.column_names), finder, name))
        report_conflicts(glossary, paths[0])
        return glossary

    def _memory(
        self, finder: SpanFinder, name: str, columns: str | None, paths: list[Path]
    ) -> Memory:
        pairs = (pair[:2] for pair in self.read_pairs(paths, columns))
        return Memory(_our_way_round(pairs, finder, name))

    def _once(
        self, kind: str, names: Sequence[str], read: Callable[[list[Path]], Opened]
    ) -> Opened:
        paths = [user_path(name) for name in names]
        found = [(path.resolve(), path.stat()) for path in paths if path.exists()]
        version = [(path, status.st_mtime_ns, status.st_size) for path, status in found]
        if len(found) < len(paths) or self._opened.get(kind, (None,))[0] != version:
            try:
                self._opened[kind] = version, read(paths)
            except EncodingError as error:
                raise InputError(
                    f"{error.place}: this is not UTF-8 text, as a {kind} must be. Save it as "
                    'UTF-8, which in Excel is "CSV UTF-8", or as an Excel workbook (.xlsx).'
                ) from None
        return self._opened[kind][1]


def _our_way_round(pairs: Iterable[Texts], finder: SpanFinder, name: str) -> Iterable[Texts]:
    """In the other direction nothing would ever match, and nobody would know why."""
    first = [*islice(rest := iter(pairs), 200)]
    sides = (" ".join(pair[side] for pair in first) for side in (0, 1))
    if [finder.is_foreign(text, []) for text in sides] != [True, False]:
        return chain(first, rest)
    say(f"{name}: its second language is this run's source, so it is read the other way round.")
    return ((target, source) for source, target in chain(first, rest))
