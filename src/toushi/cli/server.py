"""`toushi serve`: one run behind HTTP. The model takes one request at a time, in one thread."""

import asyncio
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, TypeVar

from toushi.api import Run
from toushi.console import muted, say
from toushi.errors import InputError, needing_extra
from toushi.inspection.language import Words
from toushi.inspection.pages import Page
from toushi.settings import PredictOptions

with needing_extra("serve"):
    import python_multipart  # noqa: F401 (FastAPI needs it for uploads)
    import uvicorn
    from fastapi import Depends, FastAPI, Form, Request
    from fastapi.exceptions import RequestValidationError
    from fastapi.responses import HTMLResponse, JSONResponse

    from toushi.cli.requests import LIMITS, Gate, Texts, Uploads

Result = TypeVar("Result")
Asked = Texts | Uploads


def build_app(run: Run, lang: str | None = None) -> FastAPI:
    task, worker = run._task, ThreadPoolExecutor(1)
    app = FastAPI(title=f"toushi {run.task}", version=version("toushi"))
    app.add_middleware(Gate)
    page = Page.render("serve.html", words=Words("serve", lang), name=run.path.name, task=task)

    async def texts(body: Texts) -> Asked:
        return body

    async def uploads(body: Annotated[Uploads, Form(media_type="multipart/form-data")]) -> Asked:
        return body

    from_body = Depends(uploads if task.upload else texts)

    async def answer(asked: Asked, work: Callable[[list[str], dict[str, Any]], Result]) -> Result:
        def in_the_worker() -> Result:
            with muted(), TemporaryDirectory() as scratch:
                try:
                    return work(asked.as_inputs(Path(scratch), bool(task.asks)), asked.options())
                except InputError as error:  # the client knows nothing of our folders
                    raise InputError(str(error).replace(str(Path(scratch, "_"))[:-1], "")) from None

        return await asyncio.wrap_future(worker.submit(in_the_worker))

    @app.post("/predict")
    async def predict(asked: Asked = from_body) -> dict[str, list[Any]]:
        """`outputs` has one output for each input; `details`, what `predict --json` would add."""

        def work(inputs: list[str], options: dict[str, Any]) -> dict[str, list[Any]]:
            found = list(run._predictions([inputs], PredictOptions(**options)))
            details = [{**one.details, "text": one.text, "notices": one.notices} for one in found]
            return {"outputs": [one.output for one in found], "details": details}

        return await answer(asked, work)

    @app.post("/inspect", response_class=HTMLResponse)
    async def inspect(asked: Asked = from_body) -> str:
        """The page of `toushi inspect`, for the first input."""
        return await answer(
            asked, lambda inputs, options: _inspected(run, inputs[0], lang, options)
        )

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "task": run.task, "limits": LIMITS._asdict()}

    @app.get("/", response_class=HTMLResponse, include_in_schema=False)
    async def home() -> str:
        return page.html

    @app.exception_handler(InputError)
    async def bad_input(request: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    async def bad_request(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
        wanted = "uploads in the form field `files`" if task.upload else 'JSON: {"inputs": ["..."]}'
        detail = f"{cause} This run takes {wanted}.".encode(errors="replace").decode()
        return JSONResponse({"detail": detail}, 422)

    return app


def _inspected(run: Run, text: str, lang: str | None, options: dict[str, Any]) -> str:
    shown = text.partition("\t")[2] or "…" if run._task.upload else text  # never our own path
    return run._page(text, shown, lang, options).html


def serve(run: Run, host: str, port: int, lang: str | None) -> None:
    app = build_app(run, lang)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Try another --port.") from None
    address = f"[{host}]" if ":" in host else host
    say(f"Serving {run.path} at http://{address}:{listener.getsockname()[1]} (Ctrl-C stops it).")
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
