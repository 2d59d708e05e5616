"""`toushi serve`: one run behind HTTP. The model does one thing at a time, in one thread."""

import asyncio
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType
from typing import Annotated, Any, TypeVar

from torch import nn

from toushi import __version__
from toushi.api.run import Run
from toushi.errors import InputError, needing_extra, writing_to
from toushi.inspection.words import Words
from toushi.messages import in_language, muted, say
from toushi.models.outputs import Prediction

with needing_extra("serve"):
    import python_multipart  # noqa: F401 (FastAPI needs it for uploads)
    import uvicorn
    from fastapi import Body, FastAPI, Form, Request
    from fastapi.exceptions import RequestValidationError
    from fastapi.responses import HTMLResponse, JSONResponse

    from toushi.server import libretranslate, openai
    from toushi.server.access import LOOPBACK_NAMES, format_host, list_host_names, restrict_access
    from toushi.server.batching import Batcher
    from toushi.server.home import home_page
    from toushi.server.requests import (
        LIMITS,
        Abandoned,
        Gate,
        Texts,
        Uploads,
        refusal,
        with_options,
    )

Result = TypeVar("Result")
Asked = Texts | Uploads


@contextmanager
def abandoned_when(unwanted: Callable[[], bool], model: nn.Module) -> Iterator[None]:
    """A thread cannot be stopped from outside, so the model asks before each of its passes."""

    def check(*_: object) -> None:
        if unwanted():
            raise Abandoned

    check()
    with ExitStack() as hooks:
        for part in (model, *model.children()):
            hooks.enter_context(part.register_forward_pre_hook(check))
        yield


@contextmanager
def watching(request: Request) -> Iterator[Callable[[], bool]]:
    """Gives a function that tells, in any thread, whether the client has left."""
    left = threading.Event()
    leaving = asyncio.ensure_future(request.receive())  # after the body, only that can come
    leaving.add_done_callback(lambda _: left.set())
    try:
        yield left.is_set
    finally:
        leaving.cancel()


class UnreadableFile(Exception):
    """The server's own glossary or memory cannot be read. The cause is not for the client."""


def call_with_own_files(work: Callable[[], Result], run: Run, always: dict[str, Any]) -> Result:
    """Call `work`, so that any `InputError` is about the request and not the server's files."""
    with suppress(InputError):
        return work()
    try:
        run.predict(["0"], **always)
    except InputError as error:
        raise UnreadableFile(str(error)) from None
    return work()  # once more, since the first try may have met a file that was half saved


def worded(request: Request, message: str) -> str:
    return in_language(message, request.query_params.get("lang", "en"))


def build_app(
    run: Run,
    lang: str | None = None,
    languages: str | None = None,
    hosts: Sequence[str] = LOOPBACK_NAMES,
    allow_origin: Sequence[str] = (),
    **always: Any,
) -> FastAPI:
    """`always` are options of `predict` that every request gets, such as a glossary."""
    if languages and not run.info.translates:
        raise InputError(f"--languages does not apply to the task '{run.task}'. Leave it out.")
    codes = [code.strip() for code in languages.split(",")] if languages else run.info.languages
    if languages and (len(codes) != 2 or not all(codes)):
        raise InputError(f"--languages {languages}: give the source and the target, as in zh,en.")
    if always:  # the files are read now, so that a fault in them stops the start
        run.predict([] if run.info.upload else ["0"], **always)
    task, worker = run.info, ThreadPoolExecutor(1)
    app = FastAPI(title=f"toushi {run.task}", version=__version__)
    app.add_middleware(Gate)
    restrict_access(app, hosts, allow_origin)
    closing = threading.Event()
    app.state.worker, app.state.closing = worker, closing
    page = home_page(run, Words("serve", lang).lang, [*codes])

    form = Form(media_type="multipart/form-data") if task.upload else Body()
    body_type: Any = Annotated[
        with_options(Uploads if task.upload else Texts, run.task_class), form
    ]

    async def in_the_worker(work: Callable[[], Result], unwanted: Callable[[], bool]) -> Result:
        def guarded() -> Result:
            with muted(), abandoned_when(lambda: unwanted() or closing.is_set(), run.model):
                return call_with_own_files(work, run, always) if always else work()

        return await asyncio.wrap_future(worker.submit(guarded))

    async def answer(
        request: Request, asked: Asked, work: Callable[[list[str], dict[str, Any]], Result]
    ) -> Result:
        def with_uploads() -> Result:
            with writing_to("The server's temporary folder"), TemporaryDirectory() as scratch:
                try:
                    return work(
                        asked.as_inputs(Path(scratch), task.asks), completed(asked.options())
                    )
                except InputError as error:  # the client knows nothing of our folders
                    raise InputError(str(error).replace(str(Path(scratch, "_"))[:-1], "")) from None

        with watching(request) as has_left:
            return await in_the_worker(with_uploads, has_left)

    def completed(options: dict[str, Any]) -> dict[str, Any]:
        return options if options.get("raw") else always | options

    def predictions(inputs: list[str], options: dict[str, Any]) -> list[Prediction]:
        # A file at a time, since a request is given up only when the model is called.
        batches = [[one] for one in inputs] if task.upload else [inputs]
        return list(run.predictions(batches, **options))

    batcher = Batcher(
        lambda texts, options, unwanted: in_the_worker(
            partial(predictions, texts, options), unwanted
        )
    )

    async def translated(
        request: Request, texts: list[str], options: dict[str, Any]
    ) -> list[Prediction]:
        with watching(request) as has_left:
            found = await batcher(texts, completed(options), has_left)
            if has_left():
                raise Abandoned
            return found

    if task.translates:
        app.include_router(libretranslate.routes(translated, codes))
    if task.converses:
        app.include_router(openai.routes(run, lambda work: in_the_worker(work, lambda: False)))

    @app.post("/predict")
    async def predict(request: Request, asked: body_type) -> dict[str, list[Any]]:
        """`outputs` has one output for each input; `details`, what `predict --json` would add."""
        if task.translates:
            found = await translated(request, asked.inputs, asked.options())
        else:
            found = await answer(request, asked, predictions)
        details = [
            {**one.details, "text": one.text, "notices": [worded(request, x) for x in one.notices]}
            for one in found
        ]
        return {"outputs": [one.output for one in found], "details": details}

    @app.post("/inspect", response_class=HTMLResponse)
    async def inspect(request: Request, asked: body_type) -> str:
        """The page of `toushi inspect`, for the first input."""

        def work(inputs: list[str], options: dict[str, Any]) -> str:
            title = None
            if isinstance(asked, Uploads):  # its own name, and never our path
                title = " ".join([asked.files[0].filename or "…", *asked.questions[:1]])
            return run.inspect(inputs[0], lang=lang, title=title, **options).html

        return await answer(request, asked, work)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "task": run.task, "limits": LIMITS._asdict()}

    @app.get("/", response_class=HTMLResponse, include_in_schema=False)
    async def home() -> str:
        return page.html

    @app.exception_handler(InputError)
    async def bad_input(request: Request, error: InputError) -> JSONResponse:
        return refusal(request.url.path, worded(request, str(error)), 400)

    @app.exception_handler(UnreadableFile)
    async def unreadable_file(request: Request, error: UnreadableFile) -> JSONResponse:
        say(f"toushi: {error}")
        cause = "The server cannot read its glossary or its memory. Its terminal shows why."
        return refusal(request.url.path, cause, 503)

    @app.exception_handler(Abandoned)
    async def abandoned(request: Request, error: Abandoned) -> JSONResponse:
        return refusal(request.url.path, "The server is closing.", 503)

    @app.exception_handler(RequestValidationError)
    async def bad_request(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
        if request.url.path.startswith("/v1/"):
            return refusal(request.url.path, cause, 400)
        usage = "uploads in the form field `files`" if task.upload else 'JSON: {"inputs": ["..."]}'
        return refusal(request.url.path, f"{cause} This run takes {usage}.", 422)

    return app


def serve(
    run: Run,
    host: str,
    port: int,
    lang: str | None,
    languages: str | None = None,
    allow_origin: Sequence[str] = (),
    **always: Any,
) -> None:
    with _open_listener(host, port) as listener:
        address, port = listener.getsockname()[:2]
        hosts = list_host_names(host, address)
        app = build_app(run, lang, languages, hosts, allow_origin, **always)
        say(f"Serving {run.path} at http://{format_host(host)}:{port} (Ctrl-C stops it).")
        _run_app(app, listener)


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
        # Or each answer's body would wait 40 ms for its headers to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Try another --port.") from None
    return listener


def _run_app(app: FastAPI, listener: socket.socket) -> None:
    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            app.state.closing.set()
            super().handle_exit(sig, frame)

    try:
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)
        Server(config).run([listener])
    finally:  # Python aborts if it ends while another thread is inside torch
        app.state.closing.set()
        app.state.worker.shutdown()
