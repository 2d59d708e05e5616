"""`Learner`: a run that goes on learning from corrections, while another thread answers with it."""

from collections.abc import Iterable
from queue import SimpleQueue
from threading import Lock

import torch

from toushi.api.predictor import Predictor
from toushi.tasks.abilities import Student


class Learner:
    """Learns corrections in short steps, on its own copy of the weights. `Run.learner` makes one.

    Any thread may call any method. Neither the run nor its folder is changed.
    """

    def __init__(self, student: Student) -> None:
        self._student = student
        self._added = SimpleQueue[list[tuple[str, str]]]()
        self._lock = Lock()

    def add(self, corrections: Iterable[tuple[str, str]]) -> None:
        """Take sources with their translations, without waiting. A source's last one counts."""
        self._added.put([(source, target) for source, target in corrections])

    def step(self) -> bool:
        """Do a short piece of the work, and return True. If there is none to do, return False."""
        with self._lock, torch.inference_mode(False):
            while not self._added.empty():
                self._student.add(self._added.get())
            return self._student.step()

    def snapshot(self, predictor: Predictor) -> Predictor:
        """Return a predictor with all that is learned so far, which later steps do not change.

        It has the options, the glossary and the memory of `predictor`, which is the run's or an
        earlier snapshot. No file is read. A step that is under way is waited for.
        """
        with self._lock, torch.inference_mode(False):
            return Predictor(*self._student.snapshot(predictor.options))
