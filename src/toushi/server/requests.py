"""What a client may ask of the server, and how much of it."""

import asyncio
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from fastapi import UploadFile
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, create_model
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toushi.config.options import Option
from toushi.errors import InputError
from toushi.tasks import known_options
from toushi.tasks.registry import TaskClass


class Limits(NamedTuple):
    body_bytes: int = 16 * 2**20
    body_seconds: int = 60
    inputs: int = 64
    characters: int = 10_000  # in one input
    new_tokens: int = 1000
    beam: int = 16
    queue: int = 32  # requests being read, waiting or being answered


LIMITS = Limits()
CAPS = {"beam": LIMITS.beam, "n_best": LIMITS.beam, "max_new_tokens": LIMITS.new_tokens}
LIBRETRANSLATE_ROUTES = ("/translate", "/detect", "/languages", "/frontend/settings")
Text = Annotated[str, Field(max_length=LIMITS.characters)]


class Abandoned(Exception):
    """The client has left, or the server is closing."""


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    def options(self) -> dict[str, Any]:
        return self.model_dump(exclude={"inputs", "files", "questions"}, exclude_none=True)


class Texts(_Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"inputs": ["我有一只猫。"]}]})

    inputs: list[Text] = Field(min_length=1, max_length=LIMITS.inputs)

    def as_inputs(self, scratch: Path, asks: bool) -> list[str]:
        return self.inputs


class Uploads(_Options):
    files: list[UploadFile] = Field(min_length=1, max_length=LIMITS.inputs)
    questions: list[Text] = Field([], description="one for each picture, if the run answers any")

    def as_inputs(self, scratch: Path, asks: bool) -> list[str]:
        """Each upload gets a name of ours. Nothing that a client sends becomes part of a path."""
        needed = len(self.files) if asks else 0
        if len(self.questions) != needed or not all(map(str.strip, self.questions)):
            expected = "one `questions` field for each file" if asks else "no questions"
            raise InputError(f"This run takes {expected}.")
        paths = [scratch / f"upload {number}" for number in range(1, len(self.files) + 1)]
        for path, upload in zip(paths, self.files, strict=True):
            with path.open("wb") as file:
                shutil.copyfileobj(upload.file, file)
        if not asks:
            return [str(path) for path in paths]
        return [f"{path}\t{question}" for path, question in zip(paths, self.questions, strict=True)]


def offered(options: Iterable[Option]) -> list[Option]:
    """Not those that take a text. It might name a file, or be a pattern that never ends."""
    return [option for option in options if option.kind not in (str, list[str])]


def with_options(body: type[_Options], task: TaskClass) -> Any:
    """With the flags of `predict`."""
    fields: dict[str, Any] = {
        option.name: (option.kind | None, Field(None, le=CAPS.get(option.name)))
        for option in offered(known_options(task, "predict"))
    }
    return create_model(body.__name__, __base__=body, **fields)


def refusal(
    route: str, cause: str, status: int, headers: dict[str, str] | None = None
) -> JSONResponse:
    """Each API has its own name for the cause."""
    cause = cause.encode(errors="replace").decode()
    if route.startswith("/v1/"):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return JSONResponse({"error": {"message": cause, "type": kind}}, status, headers)
    key = "error" if route in LIBRETRANSLATE_ROUTES else "detail"
    return JSONResponse({key: cause}, status, headers)


class Gate:
    """Turns a request away before it costs anything: when the queue is full, or it is too large."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.inside = app, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        if self.inside >= LIMITS.queue:
            detail = f"The queue of {LIMITS.queue} requests is full. Try again in a moment."
            answer = refusal(scope["path"], detail, 429, {"Retry-After": "1"})
            return await answer(scope, receive, send)
        self.inside += 1
        try:
            await self._admit(scope, receive, send)
        finally:
            self.inside -= 1

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        size, messages = int(dict(scope["headers"]).get(b"content-length", 0)), list[Message]()
        read, answer = 0, self.app
        try:
            async with asyncio.timeout(LIMITS.body_seconds):  # a stalled client holds a place
                while max(size, read) <= LIMITS.body_bytes and (
                    not messages or messages[-1].get("more_body")
                ):
                    messages.append(await receive())
                    read += len(messages[-1].get("body", b""))
        except TimeoutError:
            answer = refusal(scope["path"], f"The body took over {LIMITS.body_seconds} s.", 408)
        if max(size, read) > LIMITS.body_bytes:
            answer = refusal(scope["path"], f"The body is over {LIMITS.body_bytes:,} bytes.", 413)

        async def replay() -> Message:
            return messages.pop(0) if messages else await receive()

        await answer(scope, replay, send)
