"""Take the translation of a text, or of its sentences, from the memory and not the model."""

from collections.abc import Iterable, Sequence
from typing import Self

from toushi.console import shorten
from toushi.data.contexts import Context, context_of
from toushi.messages import Message
from toushi.models.outputs import Origin
from toushi.tasks.translate.inference.checks.code import check_placeholders
from toushi.tasks.translate.inference.memory.repair import MatchRepairer
from toushi.tasks.translate.inference.memory.store import Memory, normalise_source
from toushi.tasks.translate.inference.memory.tag_transfer import (
    NUMBERED_TAG,
    fix_mistyped_tags,
    have_same_tags,
    transfer_tags,
)
from toushi.tasks.translate.pipeline.arguments import find_ordered_placeholders
from toushi.tasks.translate.pipeline.normalise import unwrap
from toushi.tasks.translate.pipeline.parts import Parts, Segment
from toushi.tasks.translate.pipeline.spans import Span
from toushi.tasks.translate.preprocessor import Preprocessor

# These are set by rule, and are not calibrated as the model's confidence is.
CONFIDENCE_IF_REPAIRED = 0.95
CONFIDENCE_IF_DOUBTED = 0.5
_TAGS_RESTORED = Message(
    "tags-restored",
    "the memory's translation had other tags than the source, and they were put right: "
    "check their places",
)


class Recalled(str):
    """A translation from the memory. Among a text's parts it is plain text, which is kept."""

    source: str
    origin: Origin
    notices: list[str]

    def __new__(cls, target: str, source: str, origin: Origin, notices: Iterable[str] = ()) -> Self:
        recalled = super().__new__(cls, target)
        recalled.source = source
        recalled.origin = origin
        recalled.notices = [*notices]
        return recalled

    @property
    def confidence(self) -> float:
        if self.notices:
            return CONFIDENCE_IF_DOUBTED
        return CONFIDENCE_IF_REPAIRED if self.origin == "repaired" else 1.0


def list_recalled(parts: Parts) -> list[Recalled]:
    return [item for item in parts.items if isinstance(item, Recalled)]


class Recaller:
    def __init__(self, memory: Memory, preprocessor: Preprocessor) -> None:
        self.memory = memory
        self.lexicon = preprocessor.lexicon
        conventions = preprocessor.conventions
        # Most runs from a plain table do not know their languages.
        guessed = "en" if "The" in conventions.openers else ""
        language = preprocessor.languages[-1] if preprocessor.languages else guessed
        self.repairer = MatchRepairer(conventions, language, self._guess_words)

    def recall_text(self, text: str) -> Parts | None:
        """Return the translation of the whole text, between the text's own spaces."""
        before, words, after = text.partition(text.strip())
        known = self._look_up(words, context_of(text))
        return Parts([before, known, after]) if known else None

    def recall_sentences(self, text: str, parts: Parts) -> Parts:
        """Put the memory's translation in place of each whole sentence that it has."""
        context = context_of(text)._replace(place="")
        items = [*parts.items]
        replaced: set[Span] = set()
        for place, item in enumerate(parts.items):
            if not isinstance(item, Segment) or item.ending is not None or item.tail:
                continue
            known = self._look_up(item.text, context)
            # The number of an ordered placeholder could depend on the other sentences.
            if known and not find_ordered_placeholders(known):
                items[place] = known
                replaced.update(item.spans)
        return Parts(items, [span for span in parts.spans if span not in replaced], parts.foreign)

    def _look_up(self, text: str, context: Context) -> Recalled | None:
        if target := self.memory.find_at_place(text, context):
            target = fix_mistyped_tags(target, text)
            known = self._with_source_tags(Recalled(target, text, "review"))
            known.notices += [fault.message for fault in check_placeholders(text, known)]
            return known
        if targets := self.memory.find_translations(text, context):
            target = _fit_lines(fix_mistyped_tags(targets[0], text), text)
            return self._with_source_tags(Recalled(target, text, "memory", _note_conflict(targets)))
        repairs = (self._repair(source, text, context) for source in self.memory.find_alike(text))
        return min(filter(None, repairs), key=lambda one: len(one.notices), default=None)

    def _repair(self, source: str, text: str, context: Context) -> Recalled | None:
        targets = self.memory.find_translations(source, context._replace(place=""))
        repaired = targets and self.repairer.repair(source, normalise_source(text), targets[0])
        if not repaired:
            return None
        notices = [
            Message(
                "repair-doubted",
                "the memory's translation of '{source}' was adapted, and {doubt}",
                source=shorten(source),
                doubt=doubt,
            )
            for doubt in repaired.doubts
        ]
        target = _fit_lines(repaired.target, text)
        return Recalled(target, text, "repaired", [*notices, *_note_conflict(targets)])

    def _with_source_tags(self, known: Recalled) -> Recalled:
        """A document takes no translation that has lost a tag, so put back what is lost."""
        source = known.source
        if have_same_tags(source, known, NUMBERED_TAG):
            return known
        target, _ = transfer_tags(source, source, known, self._guess_words, NUMBERED_TAG)
        return Recalled(target, source, known.origin, [*known.notices, _TAGS_RESTORED])

    def _guess_words(self, phrase: str) -> Sequence[str]:
        drafted = self.lexicon.draft_words(phrase) if self.lexicon else []
        return [*self.memory.find_translations(phrase), *drafted]


def _fit_lines(target: str, source: str) -> str:
    """One line gives one line, or a table's row or a cue would be split."""
    return unwrap("\n".join(target.splitlines())) if len(source.splitlines()) == 1 else target


def _note_conflict(targets: Sequence[str]) -> list[str]:
    if len(targets) == 1:
        return []
    return [
        Message(
            "memory-conflict",
            "the memory has other translations for other contexts: {others}",
            others=shorten(" | ".join(targets[1:])),
        )
    ]
