"""A learner as the rest of toushi sees it: it gives whole tasks and models to answer with."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import torch

from toushi.config.options import Settings
from toushi.messages import muted
from toushi.nn import Transformer
from toushi.tasks.abilities import History
from toushi.tasks.translate.fitting.copies import TextPair
from toushi.tasks.translate.inference.memory.store import Memory
from toushi.tasks.translate.learning.extension import limit_fallback, require_growable
from toushi.tasks.translate.learning.learner import Learner
from toushi.tasks.translate.learning.reading import list_latest_pairs
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.corpus import Corpus

if TYPE_CHECKING:
    from toushi.tasks.translate.task import Translate

MAX_REPLAYED_PAIRS = 50_000
MIN_CORRECTIONS_TO_CALIBRATE = 50  # fewer leave the model as sure of other text as it was


class TranslationStudent:
    def __init__(
        self, task: "Translate", model: Transformer, history: History, dtype: torch.dtype
    ) -> None:
        require_growable(model)
        self._task = task
        self._corrections: list[TextPair] = []  # only for a run that keeps its pairs
        training = history.training.sample(MAX_REPLAYED_PAIRS) if history.training else []
        self._learner = Learner(
            model,
            task.preprocessor,
            training=[pair[:2] for pair in training],
            earlier_corrections=[x[:2] for x in list_latest_pairs(chain(*history.corrections))],
            is_complete=history.is_complete,
            dtype=dtype,
        )

    @property
    def progress(self) -> float:
        return self._learner.progress

    def add(self, corrections: Iterable[TextPair]) -> None:
        usable = [pair for pair in corrections if all(map(str.strip, pair))]
        self._learner.add(usable)
        if self._task.preprocessor.reads_matches:
            self._corrections += usable

    def step(self) -> bool:
        return self._learner.step()

    def snapshot(self, options: Settings) -> tuple["Translate", Transformer, Settings]:
        task = self._copy_task(self._learner.preprocessor)
        return task, copy.deepcopy(self._learner.model), task.adapt_options(options)

    def finish(self, valid: Corpus | None = None) -> tuple["Translate", Transformer]:
        preprocessor = self._learner.preprocessor
        if preprocessor.memory is not None:  # or its old translations would win
            memory = Memory(chain(preprocessor.memory.targets.items(), self._corrections))
            preprocessor = replace(preprocessor, memory=memory)
        task = self._copy_task(preprocessor)
        model = copy.deepcopy(self._learner.model)
        if valid is not None and self._learner.count >= MIN_CORRECTIONS_TO_CALIBRATE:
            with muted(), torch.inference_mode():
                task.calibrate(model, valid)
            task.preprocessor = limit_fallback(task.preprocessor)
        return task, model

    def _copy_task(self, preprocessor: Preprocessor) -> "Translate":
        task = copy.copy(self._task)
        task.preprocessor = preprocessor
        return task
