"""Check the options of a prediction, and read the glossary and the memory that they name."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import regex

from toushi.config.options import Settings, flag
from toushi.decoding.search import Search
from toushi.errors import InputError
from toushi.messages import Message
from toushi.paths import user_path, user_paths
from toushi.tasks.translate.inference.checks.faults import Expectations
from toushi.tasks.translate.inference.expectations import add_terms
from toushi.tasks.translate.inference.glossary import Glossary, report_conflicts
from toushi.tasks.translate.inference.memory.store import Memory
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.direction import Direction, find_direction
from toushi.tasks.translate.reading.glossary_and_memory import (
    read_memory,
    read_terms,
    requiring_utf8,
)
from toushi.tasks.translate.reading.pairs import max_characters

_PIPELINE_OPTIONS = ("raw", "keep", "glossary", "memory", "columns")


class Setup(NamedTuple):
    """How to translate: the options, with their files read."""

    search: Search
    segmenter: Segmenter | None  # None: each line goes to the model as it is
    memory: Memory | None = None
    glossary: Glossary | None = None
    falls_back: bool = True  # to the word-for-word draft, if the run has a limit for that
    expected: Expectations | None = None  # None: the outputs are not checked


class PreparedOptions(Settings):
    """Options that carry their `Setup`, so that no file is read again."""

    def __init__(self, options: Settings, setup: Setup) -> None:
        super().__init__(options.declared.values(), {})
        self.stated = options.stated
        self.setup = setup

    def with_values(self, **values: Any) -> Settings:
        """Keep the files that were read, if only the search changes."""
        changed = super().with_values(**values)
        before = self.given_values()
        after = changed.given_values()
        if any(before.get(name) != after.get(name) for name in _PIPELINE_OPTIONS):
            return changed
        return PreparedOptions(changed, self.setup._replace(search=Search.from_options(changed)))


def build_setup(
    options: Settings, preprocessor: Preprocessor, training: Settings, expected: Expectations
) -> Setup:
    """`training` has the settings that the run was trained with."""
    search = Search.from_options(options)
    stated = options.stated
    segmenter = preprocessor.segmenter
    if stated.get("raw") or segmenter is None:
        _refuse_pipeline_options(options, preprocessor)
        # The checks are for prose, and not for sums or codes.
        return Setup(search, segmenter=None, expected=expected if segmenter else None)
    if patterns := stated.get("keep"):
        segmenter = _add_keep_patterns(segmenter, patterns)

    glossary = None
    memory = preprocessor.memory
    if stated.get("glossary") or stated.get("memory"):
        direction = find_direction(preprocessor, is_fine_tuned=bool(training.init))
        if name := stated.get("glossary"):
            glossary = _open_glossary(name, direction)
        if names := stated.get("memory"):
            training_columns = None if preprocessor.languages else training.columns
            columns = stated.get("columns") or training_columns
            paths = user_paths(names)
            longest = max_characters(preprocessor.max_length)
            likely = expected.source.language, expected.target.language
            with requiring_utf8(Message("memory-noun", "memory")):
                memory = Memory(read_memory(paths, direction, columns, longest, likely))
    expected = add_terms(expected, segmenter.finder, glossary)
    return Setup(search, segmenter, memory, glossary, expected=expected)


def add_to_memory(
    setup: Setup, pairs: Iterable[tuple[str, str]], preprocessor: Preprocessor
) -> Setup:
    """Each pair takes the place of the earlier translations of its source."""
    require_words(preprocessor, "memory")
    memory = setup.memory
    if memory is None or memory is preprocessor.memory:  # other predictors share the run's own
        memory = Memory(memory.targets.items() if memory else ())
    for source, target in pairs:
        memory.replace(source, target)
    return setup._replace(memory=memory)


def replace_segmenter(options: PreparedOptions, preprocessor: Preprocessor) -> PreparedOptions:
    """Keep the files that were read, for a run that has learned to copy other spans."""
    setup = options.setup
    if setup.segmenter and (segmenter := preprocessor.segmenter):
        patterns = options.stated.get("keep")
        kept = segmenter.with_keep_patterns(patterns) if patterns else segmenter
        setup = setup._replace(segmenter=kept)
    return PreparedOptions(options, setup)


def require_words(preprocessor: Preprocessor, option: str) -> None:
    if preprocessor.segmenter is None:
        raise InputError(
            "flag-without-words",
            "{flag} does not go with a run whose sources have no words. Leave it out.",
            flag=flag(option),
        )


def _refuse_pipeline_options(options: Settings, preprocessor: Preprocessor) -> None:
    for name in ("keep", "glossary", "memory"):
        if not options.stated.get(name):
            continue
        if options.stated.get("raw"):
            raise InputError(
                "flag-with-raw", "{flag} does not go with --raw. Leave it out.", flag=flag(name)
            )
        require_words(preprocessor, name)


def _add_keep_patterns(segmenter: Segmenter, patterns: Sequence[str]) -> Segmenter:
    try:
        return segmenter.with_keep_patterns(patterns)
    except regex.error as error:
        raise InputError(
            "bad-keep-pattern",
            "--keep {pattern} is no regular expression: {cause}.",
            pattern=error.pattern,
            cause=error,
        ) from None


def _open_glossary(name: str, direction: Direction) -> Glossary:
    path = user_path(name)
    with requiring_utf8(Message("glossary-noun", "glossary")):
        glossary = Glossary(read_terms(path, direction))
    report_conflicts(glossary, path)
    return glossary
