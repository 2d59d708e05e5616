"""Open the files that --glossary and --memory name, once for as long as they stay the same."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from toushi.console import say
from toushi.paths import user_path
from toushi.tasks.translate.copies import Texts
from toushi.tasks.translate.glossary import Glossary, read_terms, report_conflicts
from toushi.tasks.translate.memory import Memory
from toushi.tasks.translate.pipeline.spans import SpanFinder

Opened = TypeVar("Opened")


class Aids:
    def __init__(self, finder: SpanFinder) -> None:
        self.finder, self._opened = finder, dict[str, tuple[Any, Any]]()

    def glossary(self, name: str, languages: Sequence[str]) -> Glossary:
        def read(paths: list[Path]) -> Glossary:
            glossary = Glossary(self._our_way_round(read_terms(paths[0], languages), name))
            report_conflicts(glossary, paths[0])
            return glossary

        return self._once("glossary", [name], read)

    def memory(self, names: Sequence[str], read: Callable[[list[Path]], Iterable[Any]]) -> Memory:
        def pairs(paths: list[Path]) -> Iterable[Texts]:
            return self._our_way_round((pair[:2] for pair in read(paths)), ", ".join(names))

        return self._once("memory", names, lambda paths: Memory(pairs(paths)))

    def _once(
        self, kind: str, names: Sequence[str], read: Callable[[list[Path]], Opened]
    ) -> Opened:
        paths = [user_path(name) for name in names]
        found = [(path.resolve(), path.stat()) for path in paths if path.exists()]
        version = [(path, status.st_mtime_ns, status.st_size) for path, status in found]
        if len(found) < len(paths) or self._opened.get(kind, (None,))[0] != version:
            self._opened[kind] = version, read(paths)
        return self._opened[kind][1]

    def _our_way_round(self, pairs: Iterable[Texts], name: str) -> Iterable[Texts]:
        """In the other direction nothing would ever match, and nobody would know why."""
        first = [*islice(rest := iter(pairs), 200)]
        sides = (" ".join(pair[side] for pair in first) for side in (0, 1))
        if [self.finder.is_foreign(text, []) for text in sides] != [True, False]:
            return chain(first, rest)
        say(f"{name}: its second language is this run's source, so it is read the other way round.")
        return ((target, source) for source, target in chain(first, rest))
