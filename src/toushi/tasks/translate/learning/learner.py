"""Keep the corrections, and learn them in short steps: into the lexicon, and into the weights."""

import copy
import random
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, cycle, islice

import numpy as np
import torch

from toushi.models.outputs import device_of
from toushi.nn import Transformer
from toushi.tasks.translate.fitting.copies import TextPair
from toushi.tasks.translate.inference.memory.store import normalise_source
from toushi.tasks.translate.learning.examples import (
    Example,
    ExampleBatch,
    encode_example,
    replace_translation,
    stack_rows,
    swap_in_term,
)
from toushi.tasks.translate.learning.extension import (
    align_rare_words,
    extend_lexicon,
    extend_preprocessor,
    extend_vocabulary,
    grow_model,
    stop_copying,
)
from toushi.tasks.translate.learning.lessons import Lesson, choose_lessons, find_due
from toushi.tasks.translate.learning.replay import Replay, draft_sources
from toushi.tasks.translate.learning.segments import cut_correction
from toushi.tasks.translate.learning.terms import TermFinder, build_term_finder
from toushi.tasks.translate.learning.weights import WeightUpdater
from toushi.tasks.translate.preprocessor import Preprocessor

CORRECTIONS_AT_ONCE = 64
BATCHES_FOR_FISHER = 12
LESSONS_PER_TERM = 4
MIN_SEGMENTS_TO_ALIGN = 100
ALIGNMENT_GROWTH = 1.1  # the words are aligned again when the segments have grown by this factor
# A lesson is learned when each of its tokens is this likely. A term's example is new each time.
SEGMENT_PROBABILITY = 0.6
TERM_PROBABILITY = 0.4


class Learner:
    """It works on copies of the model, and is for one thread at a time."""

    def __init__(
        self,
        model: Transformer,
        preprocessor: Preprocessor,
        training: Sequence[TextPair],
        earlier_corrections: Sequence[TextPair],
        is_complete: bool,  # whether those two are all that the model has learned from
        dtype: torch.dtype = torch.float32,  # of the matrix products
    ) -> None:
        original = copy.deepcopy(model).eval()
        self.preprocessor = preprocessor
        self._original = preprocessor
        self._device = device_of(model)
        self._waiting: dict[str, TextPair] = {}  # by source, the oldest first
        self._segments: dict[str, list[str]] = {}  # of each correction, by its source
        self.count = 0  # of the corrections so far
        self._lessons: dict[str, Lesson] = {}  # by segment
        self._term_lessons: dict[TextPair, list[Lesson]] = {}
        draft = partial(draft_sources, original, preprocessor)
        self._term_finder = build_term_finder(preprocessor, draft)
        self._next_alignment: float = MIN_SEGMENTS_TO_ALIGN
        self._generator = np.random.default_rng(0)

        self._replays = [Replay.of_pairs(training, preprocessor)] if training else []
        if not (is_complete and training):
            self._replays.append(Replay.of_made_up_text(original, preprocessor))
        self._turns = cycle(self._replays)
        self._earlier = Replay.of_pairs(earlier_corrections, preprocessor)
        samples = (self._draw_replay(1) for _ in range(BATCHES_FOR_FISHER))
        self._updater = WeightUpdater(original, chain.from_iterable(samples), dtype)

    @property
    def model(self) -> Transformer:
        return self._updater.model

    @property
    def progress(self) -> float:
        """The share of the segments that need no more steps."""
        is_due = find_due(self._list_lessons())
        return (len(is_due) - is_due.sum()) / max(len(is_due) + len(self._waiting), 1)

    def add(self, corrections: Iterable[TextPair]) -> None:
        for source, target in corrections:
            key = normalise_source(source)
            self._waiting.pop(key, None)
            self._waiting[key] = source, target

    def step(self) -> bool:
        """Take in some waiting corrections, and then take one step. Return False if all is done."""
        if self._waiting:
            keys = [*islice(self._waiting, CORRECTIONS_AT_ONCE)]
            self._take_in({key: self._waiting.pop(key) for key in keys})
        if self._waiting:  # they would change the vocabulary and the terms again
            return True
        lessons, scale = choose_lessons(self._list_lessons(), self._generator)
        if lessons:
            self._visit(lessons, scale)
        return bool(lessons)

    def _list_lessons(self) -> list[Lesson]:
        return [*self._lessons.values(), *chain.from_iterable(self._term_lessons.values())]

    def _take_in(self, corrections: dict[str, TextPair]) -> None:
        self.preprocessor = stop_copying(self.preprocessor, [*corrections.values()])
        segmenter = self.preprocessor.segmenter
        cut = {key: cut_correction(*pair, segmenter) for key, pair in corrections.items()}
        pairs = [*chain.from_iterable(cut.values())]
        self.preprocessor = extend_preprocessor(self.preprocessor, pairs)
        grow_model(self.model, self.preprocessor)
        for key, segments in cut.items():
            self._replace_lessons(key, segments)
        if self._term_finder:
            self._update_terms(pairs, self._term_finder)

    def _replace_lessons(self, key: str, segments: Sequence[TextPair]) -> None:
        replaced = {x: self._lessons.pop(x, None) for x in self._segments.pop(key, [])}
        self._segments[key] = [source for source, _ in segments]
        self.count += 1
        for source, target in segments:
            lesson = self._make_lesson([Example(source, target)], SEGMENT_PROBABILITY)
            earlier = replaced.get(source)
            if earlier and earlier.is_learned and earlier.example == lesson.example:
                # It was learned, and yet it has to be confirmed again.
                lesson.pass_probability = earlier.pass_probability**0.25
            self._lessons[source] = lesson

    def _make_lesson(self, examples: Sequence[Example], pass_probability: float) -> Lesson:
        length = max(encode_example(example, self.preprocessor).length for example in examples)
        return Lesson(examples, length, self.count, pass_probability)

    def _update_terms(self, pairs: Sequence[TextPair], finder: TermFinder) -> None:
        finder.add(pairs)
        changes = {}
        for term in self._term_lessons.keys() - finder.terms.items():
            del self._term_lessons[term]
            entry = finder.lexicon.entries.get(term[0])
            changes[term[0]] = entry.translation if entry else ""
        for term in sorted(finder.terms.items() - self._term_lessons.keys()):
            self._term_lessons[term] = self._make_term_lessons(term, finder)
            changes[term[0]] = term[1]
        if len(self._lessons) >= self._next_alignment and not self._waiting:
            self._next_alignment = ALIGNMENT_GROWTH * len(self._lessons)
            corrected = [lesson.example[:2] for lesson in self._lessons.values()]
            changes |= align_rare_words(corrected, finder.lexicon) | finder.terms
        sources = [source for source, _ in pairs]
        self.preprocessor = extend_lexicon(self.preprocessor, sources, changes, len(self._lessons))

    def _make_term_lessons(self, term: TextPair, finder: TermFinder) -> list[Lesson]:
        replay = self._replays[0]
        old_translation = finder.find_old_translation(term[0])
        examples = replace_translation(term, old_translation, replay.find_pairs(term[0]))
        examples += swap_in_term(term, replay.pairs, finder.lexicon, random.Random(self.count))
        self.preprocessor = extend_vocabulary(self.preprocessor, [x[:2] for x in examples])
        grow_model(self.model, self.preprocessor)
        shares = (examples[start::LESSONS_PER_TERM] for start in range(LESSONS_PER_TERM))
        return [self._make_lesson(share, TERM_PROBABILITY) for share in shares if share]

    def _visit(self, lessons: Sequence[Lesson], scale: int) -> None:
        rows = [encode_example(lesson.example, self.preprocessor) for lesson in lessons]
        new = stack_rows(rows, self.preprocessor, self._device)
        sizes = [len(row.target[row.focus]) for row in rows]
        goals = np.repeat([lesson.pass_probability for lesson in lessons], sizes)
        probabilities = self._updater.update(new, self._draw_replay(scale), torch.from_numpy(goals))
        for lesson, own in zip(lessons, probabilities.split(sizes), strict=True):
            lesson.record_visit(own.min().item())

    def _draw_replay(self, count: int) -> list[ExampleBatch]:
        """Return so many batches of old sentences, and one of earlier corrections."""
        replays = [*islice(self._turns, count), self._earlier]
        batches = (replay.next_rows(self._is_uncorrected) for replay in replays)
        return [stack_rows(rows, self._original, self._device) for rows in batches if rows]

    def _is_uncorrected(self, source: str) -> bool:
        """The original's translation must not be kept where the user has changed it."""
        has_term = self._term_finder and self._term_finder.find_terms(source)
        return source not in self._lessons and not has_term
