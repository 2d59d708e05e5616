"""Turn an error into a response, in the shape that the route's API has for it."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from toushi.errors import InputError
from toushi.messages import Message, say_error
from toushi.server.errors import Refusal
from toushi.server.wording import in_clients_language
from toushi.server.worker import Abandoned

OPENAI_PREFIX = "/v1/"
LIBRETRANSLATE_ROUTES = (
    "/translate",
    "/detect",
    "/suggest",
    "/languages",
    "/frontend/settings",
    "/download_file",
)
CLOSING = Message("server-closing", "The server is closing.")


def refuse(
    request: Request, cause: str, status: int, headers: dict[str, str] | None = None
) -> JSONResponse:
    route = request.scope["path"]
    worded = in_clients_language(request, cause)
    if route.startswith(OPENAI_PREFIX):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return JSONResponse({"error": {"message": worded, "type": kind}}, status, headers)
    key = "error" if route.startswith(LIBRETRANSLATE_ROUTES) else "detail"
    return JSONResponse({key: worded}, status, headers)


def add_error_handlers(app: FastAPI, *, takes_uploads: bool) -> None:
    @app.exception_handler(InputError)
    async def refuse_bad_input(request: Request, error: InputError) -> JSONResponse:
        return refuse(request, error.message, 400)

    @app.exception_handler(Refusal)
    async def report_refusal(request: Request, error: Refusal) -> JSONResponse:
        if error.details:
            say_error("command-failed", "toushi: {cause}", cause=error.details)
        return refuse(request, error.cause, error.status)

    @app.exception_handler(Abandoned)
    async def report_closing(request: Request, error: Abandoned) -> JSONResponse:
        return refuse(request, CLOSING, 503)

    @app.exception_handler(RequestValidationError)
    async def refuse_bad_body(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        cause = Message("bad-request-field", "{field}: {cause}.", field=field, cause=first["msg"])
        if request.url.path.startswith(OPENAI_PREFIX):
            return refuse(request, cause, 400)
        if request.url.path.startswith(("/document/", "/complete", "/corrections")):
            return refuse(request, cause, 422)
        return refuse(request, _add_usage(cause, takes_uploads), 422)


def _add_usage(cause: str, takes_uploads: bool) -> Message:
    if takes_uploads:
        return Message(
            "server-takes-uploads",
            "{cause} This run takes uploads in the form field `files`.",
            cause=cause,
        )
    return Message(
        "server-takes-json", '{cause} This run takes JSON: {{"inputs": ["..."]}}.', cause=cause
    )
