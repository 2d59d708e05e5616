"""Let the texts of requests that arrive together share a batch, short requests first."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from toushi.models.outputs import Prediction

CHARACTERS_AT_ONCE = 2000  # about as long as a newcomer has to wait for its turn
Predict = Callable[[list[str], dict[str, Any], Callable[[], bool]], Awaitable[list[Prediction]]]


@dataclass(eq=False)
class _Job:
    texts: deque[str]  # those that are still to do
    options: dict[str, Any]
    is_unwanted: Callable[[], bool]
    answer: asyncio.Future[list[Prediction]]
    predictions: list[Prediction] = field(default_factory=list)


class Batcher:
    def __init__(self, predict: Predict) -> None:
        """`predict` takes texts and options, and gives up once its third argument says so."""
        self.predict = predict
        self.waiting: list[_Job] = []
        self.working: asyncio.Task[None] | None = None

    async def __call__(
        self, texts: list[str], options: dict[str, Any], is_unwanted: Callable[[], bool]
    ) -> list[Prediction]:
        if not texts:
            return []
        job = _Job(deque(texts), options, is_unwanted, asyncio.get_running_loop().create_future())
        self.waiting.append(job)
        if self.working is None or self.working.done():
            self.working = asyncio.create_task(self._work_through_queue())
        return await job.answer

    async def _work_through_queue(self) -> None:
        while self.waiting:
            batch = self._take_batch()
            jobs = [*dict.fromkeys(job for job, _ in batch)]
            texts = [text for _, text in batch]
            is_unwanted = partial(_are_all_unwanted, jobs)
            try:
                predictions = await self.predict(texts, jobs[0].options, is_unwanted)
            except Exception as error:  # they have the same options, so it is as true of each
                for job in jobs:
                    self._finish(job, error)
                continue
            for (job, _), prediction in zip(batch, predictions, strict=False):
                job.predictions.append(prediction)
            for job in jobs:
                if not job.texts or job.is_unwanted():
                    self._finish(job)
                else:  # to the back, so that requests with other options get their turn
                    self.waiting.remove(job)
                    self.waiting.append(job)

    def _take_batch(self) -> list[tuple[_Job, str]]:
        """Take the next texts. The oldest request always gets one in, so none waits for ever."""
        first, *others = self.waiting
        alike = [job for job in others if job.options == first.options]
        batch = [(first, first.texts.popleft())]
        room = CHARACTERS_AT_ONCE
        for job in sorted([first, *alike], key=lambda job: sum(map(len, job.texts))):
            while job.texts and len(job.texts[0]) <= room:
                room -= len(job.texts[0])
                batch.append((job, job.texts.popleft()))
        return batch

    def _finish(self, job: _Job, error: Exception | None = None) -> None:
        self.waiting.remove(job)
        if job.answer.done():  # its request was cancelled
            return
        if error:
            job.answer.set_exception(error)
        else:
            job.answer.set_result(job.predictions)


def _are_all_unwanted(jobs: list[_Job]) -> bool:
    return all(job.is_unwanted() for job in jobs)
