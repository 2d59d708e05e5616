"""Open, translate and render a document for a request, while other requests go on."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial

from fastapi import Request
from starlette.datastructures import UploadFile

from toushi.data.contexts import TextInContext
from toushi.data.readers.sides import Side
from toushi.data.sampling import chunks
from toushi.documents.accounting import Account
from toushi.documents.places import describe_place
from toushi.documents.translations import SEGMENTS_AT_ONCE, Translation, make_translation
from toushi.errors import InputError
from toushi.messages import muted
from toushi.server.documents.downloads import Download, Downloads
from toushi.server.documents.processes import Result, run_in_process
from toushi.server.documents.steps import Contents, read_contents, render_file
from toushi.server.documents.uploads import Upload, name_translation, save_upload
from toushi.server.requests import LIMITS
from toushi.server.service import Service
from toushi.server.worker import Abandoned, watch_client

MAX_BYTES_FOR_A_THREAD = 10_000  # so little is done before a process would have started
MAX_BYTES_OF_USUAL_DOCUMENT = 2**20  # a larger one may take gigabytes, so one goes at a time
USUAL_DOCUMENTS_AT_ONCE = 3


class DocumentService:
    def __init__(self, service: Service, target: Side, encoding: str | None) -> None:
        """`target` is what the run writes. `encoding` is for a client that names none."""
        self.downloads = Downloads()
        self._service = service
        self.target = target
        self._encoding = encoding
        self._usual_turns = asyncio.Semaphore(USUAL_DOCUMENTS_AT_ONCE)
        self._large_turn = asyncio.Semaphore(1)

    def receive(
        self, file: UploadFile, encoding: str | None
    ) -> AbstractAsyncContextManager[Upload]:
        return save_upload(file, encoding or self._encoding)

    async def read(self, request: Request, upload: Upload) -> Contents:
        step = partial(read_contents, upload.path, upload.encoding, self.target)
        return await self._run_step(request, step, upload)

    async def translate(
        self, request: Request, segments: Sequence[TextInContext]
    ) -> list[Translation]:
        translations: list[Translation] = []
        for batch in chunks(segments, SEGMENTS_AT_ONCE):
            predictions = await self._service.translate(request, [*batch], {})
            translations += map(make_translation, batch, predictions)
        return translations

    async def render(
        self, request: Request, upload: Upload, fingerprint: str, translations: list[Translation]
    ) -> Account:
        step = partial(
            render_file, upload.path, upload.encoding, self.target, fingerprint, translations
        )
        size = max(upload.size, sum(len(one.output) for one in translations))
        return await self._run_step(request, step, upload._replace(size=size))

    def offer(self, upload: Upload, account: Account, *, is_single_use: bool = False) -> str:
        """Keep the translated file for its client, and return its address."""
        name = name_translation(upload.name, self.target.language)
        return self.downloads.add(Download(name, account.rendering.content, is_single_use))

    async def translate_file(
        self, request: Request, file: UploadFile, encoding: str | None
    ) -> tuple[str, Account]:
        """Do all that `toushi translate` does. Return the result's address, and its account."""
        async with self.receive(file, encoding) as upload:
            contents = await self.read(request, upload)
            _refuse_long_segments(upload, contents.segments)
            translations = await self.translate(request, contents.segments)
            account = await self.render(request, upload, contents.fingerprint, translations)
        return self.offer(upload, account), account

    async def _run_step(
        self, request: Request, step: Callable[[], Result], upload: Upload
    ) -> Result:
        if upload.size <= MAX_BYTES_FOR_A_THREAD:
            with muted():
                return await asyncio.to_thread(step)
        is_large = upload.size > MAX_BYTES_OF_USUAL_DOCUMENT
        async with self._large_turn if is_large else self._usual_turns:
            with watch_client(request) as has_left:
                result = await run_in_process(step, upload.path.parent, has_left)
        if result is None:
            raise Abandoned
        return result


def _refuse_long_segments(upload: Upload, segments: Sequence[TextInContext]) -> None:
    """The model cannot turn to another request in the middle of a segment."""
    for segment in segments:
        if len(segment) > LIMITS.characters:
            raise InputError(
                "segment-too-long",
                "{path}, {place}: the paragraph is over {limit:,} characters. Split it.",
                path=upload.path,
                place=describe_place(segment.context.place),
                limit=LIMITS.characters,
            )
