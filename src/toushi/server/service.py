"""The run that is served, with the one predictor that all requests share."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import Request

from toushi.api.predictor import Predictor
from toushi.api.run import Run
from toushi.errors import InputError, writing_to
from toushi.messages import Message, edit_values
from toushi.models.outputs import Prediction
from toushi.runs.outputs import files_read
from toushi.server.batching import Batcher
from toushi.server.corrections.service import Corrections
from toushi.server.errors import Refusal
from toushi.server.requests import Texts, Uploads
from toushi.server.worker import Abandoned, Result, Worker, watch_client
from toushi.tasks import settings_for

ANSWERS_AT_ONCE = 4  # they take turns at each token, and each holds a cache
TEMPORARY_FOLDER = Message("server-temporary-folder", "The server's temporary folder")
_UNREADABLE_FILE = Message(
    "server-file-unreadable",
    "The server cannot read its glossary or its memory. Its terminal shows why.",
)
_NO_CORRECTIONS = Message(
    "corrections-disabled",
    "This server takes no corrections. Start it with --corrections FILE.tmx.",
)


class Service:
    """Its `options` hold for every request. A fault in them or their files stops the start."""

    def __init__(self, run: Run, options: dict[str, Any], corrections: Corrections | None) -> None:
        self.run = run
        self.corrections = corrections
        self.worker = Worker(run.model)
        self._batcher = Batcher(self._predict_batch)
        self._turns = asyncio.Semaphore(ANSWERS_AT_ONCE)
        self._options = corrections.leave_out_file(options) if corrections else options
        self._settings = settings_for(run.task_class, "predict", self._options)
        self._file_versions = self._find_file_versions()
        self._predictor = self._make_predictor()
        if corrections:
            corrections.teacher.start(self.worker)

    def predictor(self, options: dict[str, Any]) -> Predictor:
        """Return the predictor, with a request's own options. Call this in the worker."""
        if options.get("raw"):  # the model alone, without the glossary, memory or corrections
            return self.run.predictor(**options)
        try:
            self._reload_changed_files()
        except InputError as error:
            raise Refusal(503, _UNREADABLE_FILE, error.message) from None
        if self.corrections:
            self._predictor = self.corrections.update_predictor(self._predictor, is_new=False)
            self.worker.models = {self.run.model, self._predictor.model}
        return self._predictor.with_options(**options) if options else self._predictor

    def require_corrections(self) -> Corrections:
        if self.corrections is None:
            raise Refusal(403, _NO_CORRECTIONS)
        return self.corrections

    def close(self) -> None:
        if self.corrections:  # first, since it gives the worker work
            self.corrections.close()
        self.worker.close()

    async def answer(
        self,
        request: Request,
        body: Texts | Uploads,
        work: Callable[[Predictor, list[str]], Result],
    ) -> Result:
        """Call `work` in the worker, with the request's predictor and its inputs."""
        with watch_client(request) as has_left:
            return await self.worker.run(
                lambda: self._answer_here(self.predictor(body.options()), body, work), has_left
            )

    async def answer_aside(
        self,
        request: Request,
        body: Texts | Uploads,
        work: Callable[[Predictor, list[str]], Result],
    ) -> Result:
        """As `answer`, for slow work that watches the model. Other requests do not wait for it."""
        with watch_client(request) as has_left:
            own = await self.worker.run(lambda: self.predictor(body.options()).copy(), has_left)
            answer = partial(self._answer_here, own, body, work)
            return await self.worker.run_aside(own.model, answer, has_left)

    async def translate(
        self, request: Request, texts: list[str], options: dict[str, Any]
    ) -> list[Prediction]:
        """Translate the texts, in batches that they may share with other requests."""
        with watch_client(request) as has_left:
            predictions = await self._batcher(texts, options, has_left)
            if has_left():
                raise Abandoned
            return predictions

    async def write_in_turns(
        self, request: Request, parts: Iterator[str]
    ) -> AsyncGenerator[str, None]:
        """Yield an answer's parts until the client leaves. Other work goes between the parts."""
        async with self._turns:
            while not await request.is_disconnected():
                part = await self.worker.run(lambda: next(parts, None))
                if part is None:
                    return
                if part:
                    yield part

    async def _predict_batch(
        self, texts: list[str], options: dict[str, Any], is_unwanted: Callable[[], bool]
    ) -> list[Prediction]:
        return await self.worker.run(
            lambda: self.predictor(options).predict_batch(texts), is_unwanted
        )

    def _answer_here(
        self,
        predictor: Predictor,
        body: Texts | Uploads,
        work: Callable[[Predictor, list[str]], Result],
    ) -> Result:
        if isinstance(body, Texts):
            return work(predictor, body.inputs)
        with writing_to(TEMPORARY_FOLDER), TemporaryDirectory() as folder:
            try:
                info = self.run.info
                return work(
                    predictor, body.save_as_inputs(Path(folder), info.asks, info.upload or "")
                )
            except InputError as error:  # the client knows nothing of our folders
                prefix = folder + os.sep
                message = edit_values(error.message, lambda text: text.replace(prefix, ""))
                raise InputError(message) from None

    def _reload_changed_files(self) -> None:
        """Make a new predictor if a file has changed. While one is missing, keep the old one."""
        versions = self._find_file_versions()
        if versions is not None and versions != self._file_versions:
            self._predictor = self._make_predictor()
            self._file_versions = versions

    def _make_predictor(self) -> Predictor:
        predictor = self.run.predictor(**self._options)
        if self.corrections:
            return self.corrections.update_predictor(predictor, is_new=True)
        return predictor

    def _find_file_versions(self) -> list[tuple[Path, int, int]] | None:
        """Return each file that the options name, with time and size; None if one is missing."""
        paths = files_read(self._settings)
        if self.corrections:  # it may lie in a memory's folder
            paths = [path for path in paths if not self.corrections.is_kept_in(path)]
        try:
            statuses = {path: path.stat() for path in paths}
        except OSError:
            return None
        return [(path, status.st_mtime_ns, status.st_size) for path, status in statuses.items()]
