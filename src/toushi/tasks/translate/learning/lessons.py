"""Decide what each step learns: first what is new, then what the model still gets wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toushi.tasks.translate.learning.examples import Example

TOKENS_PER_STEP = 320  # rows times the longest
BACKLOG_PER_SCALE = 2000  # tokens; with many lessons waiting, large steps take less time for each
MAX_STEP_SCALE = 3
VISITS_IN_ALL = 8000  # are shared out among the lessons, within these two limits
MIN_VISITS = 6
MAX_VISITS = 40
# How likely a lesson is to be chosen, beside one that is due.
UNSEEN_WEIGHT = 4.0
LEARNED_WEIGHT = 0.2
TERM_WEIGHT = 0.3
RECENT = 5  # corrections; the next sentence is most like these


@dataclass(eq=False)
class Lesson:
    """One segment, or one term. A term's lesson has another example at each visit."""

    examples: Sequence[Example]
    length: int  # in tokens
    number: int  # how many corrections came before it
    pass_probability: float  # that each of its tokens must have
    visits: int = 0
    is_learned: bool = False

    @property
    def example(self) -> Example:
        return self.examples[self.visits % len(self.examples)]

    @property
    def is_of_term(self) -> bool:
        return self.examples[0].focus is not None

    def record_visit(self, lowest_probability: float) -> None:
        self.visits += 1
        self.is_learned = lowest_probability >= self.pass_probability


def find_due(lessons: Sequence[Lesson]) -> np.ndarray:
    """Tell which lessons need another visit. Some are never learned, so each has a limit."""
    max_visits = min(max(VISITS_IN_ALL // max(len(lessons), 1), MIN_VISITS), MAX_VISITS)
    return np.array([not x.is_learned and x.visits < max_visits for x in lessons], bool)


def choose_lessons(
    lessons: Sequence[Lesson], generator: np.random.Generator
) -> tuple[list[Lesson], int]:
    """Return lessons of like length for one step, and its scale. None are left if none is due."""
    is_due = find_due(lessons)
    if not is_due.any():
        return [], 0
    lengths, numbers, visits, is_of_term = np.array(
        [(x.length, x.number, x.visits, x.is_of_term) for x in lessons]
    ).T
    is_unseen = (visits == 0) & (is_of_term == 0)
    ages = numbers.max() - numbers
    weights = 1 / (ages + RECENT) + 1 / (ages.max() + 1)
    weights *= np.select([is_unseen, is_due], [UNSEEN_WEIGHT, 1], LEARNED_WEIGHT)
    weights *= np.where(is_of_term, TERM_WEIGHT, 1)
    # Sorting by these draws the lessons in turn, each as likely as its weight says.
    waits = generator.exponential(size=len(lessons)) / weights
    ranks = (
        np.where(is_unseen, ages, np.inf) if is_unseen.any() else np.where(is_due, waits, np.inf)
    )
    first = ranks.argmin()
    likeness = np.minimum(lengths, lengths[first]) / np.maximum(lengths, lengths[first])
    waits /= likeness**4
    waits[first] = -1

    backlog = lengths[is_due & (visits < MIN_VISITS // 2) & (is_of_term == 0)].sum()
    scale = int(np.clip(backlog // BACKLOG_PER_SCALE, 1, MAX_STEP_SCALE))
    order = np.lexsort((waits, lengths > 1.25 * lengths[first] + 4))  # long ones, if there is room
    sizes = np.maximum.accumulate(lengths[order]) * np.arange(1, len(order) + 1)
    count = max(int(np.searchsorted(sizes, scale * TOKENS_PER_STEP, "right")), 1)
    return [lessons[index] for index in order[:count]], scale
