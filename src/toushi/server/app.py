"""`toushi serve`: one run behind HTTP."""

from collections.abc import Sequence
from typing import Any

from toushi import __version__
from toushi.api.run import Run
from toushi.data.languages import split_language_pair
from toushi.errors import InputError, needing_extra
from toushi.messages import say
from toushi.paths import PathLike, user_path

with needing_extra("serve"):
    import python_multipart  # noqa: F401 (FastAPI needs it for uploads)
    from fastapi import FastAPI

    from toushi.server import chat, completion, home, libretranslate, openai, routes
    from toushi.server.access import LOOPBACK_NAMES, format_host, list_host_names, restrict_access
    from toushi.server.corrections import routes as correction_routes
    from toushi.server.corrections.service import Corrections
    from toushi.server.documents import routes as document_routes
    from toushi.server.documents.service import DocumentService
    from toushi.server.gate import Gate
    from toushi.server.listening import open_listener, run_until_stopped
    from toushi.server.refusals import add_error_handlers
    from toushi.server.service import Service


def serve(
    run: Run,
    host: str,
    port: int,
    lang: str | None,
    languages: str | None = None,
    allow_origin: Sequence[str] = (),
    corrections: PathLike | None = None,
    **options: Any,
) -> None:
    with open_listener(host, port) as listener:
        address, port = listener.getsockname()[:2]
        hosts = list_host_names(host, address)
        app = build_app(run, lang, languages, hosts, allow_origin, corrections, **options)
        url = f"http://{format_host(host)}:{port}"
        say("serving", "Serving {run} at {url} (Ctrl-C stops it).", run=run.path, url=url)
        if app.state.service.corrections:
            app.state.service.corrections.announce()
        run_until_stopped(app, listener, app.state.service)


def build_app(
    run: Run,
    lang: str | None = None,
    languages: str | None = None,
    hosts: Sequence[str] = LOOPBACK_NAMES,
    allow_origin: Sequence[str] = (),
    corrections: PathLike | None = None,
    **options: Any,
) -> FastAPI:
    """Return the app. `options` are those of `predict` that every request gets, as a glossary."""
    codes = _parse_languages(run, languages) if languages else list(run.info.languages)
    likely = codes or run.guess_languages()
    kept = (
        None
        if corrections is None
        else Corrections(run, user_path(corrections), codes, allow_origin)
    )
    service = Service(run, options, kept)
    app = FastAPI(title=f"toushi {run.task}", version=__version__)
    app.state.service = service
    app.add_middleware(Gate)
    restrict_access(app, hosts, allow_origin)
    add_error_handlers(app, takes_uploads=bool(run.info.upload))
    if run.info.translates:
        target = run.describe_target()
        target = target._replace(language=codes[1]) if codes else target
        documents = DocumentService(service, target, options.get("encoding"))
        app.include_router(document_routes.build_router(documents))
        app.include_router(libretranslate.build_router(service, documents, likely))
        app.include_router(completion.build_router(service))
        app.include_router(correction_routes.build_router(service))
    if run.info.converses:
        app.include_router(openai.build_router(service))
        app.include_router(chat.build_router(service))
    app.include_router(routes.build_router(service, lang))
    app.include_router(
        home.build_router(run, lang, codes, likely, takes_corrections=kept is not None)
    )
    return app


def _parse_languages(run: Run, languages: str) -> list[str]:
    if not run.info.translates:
        raise InputError(
            "languages-without-translator",
            "--languages does not apply to the task '{task}'. Leave it out.",
            task=run.task,
        )
    return split_language_pair(languages)
