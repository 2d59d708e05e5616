"""The page at /: the files of `page/`, and what they need to know about the run."""

import base64
import math
from importlib.resources import files
from typing import Any

import jinja2
from fastapi import APIRouter, HTTPException
from fastapi.responses import Response

from toushi import __version__
from toushi.api.run import Run
from toushi.config.options import Option
from toushi.documents import ENDINGS
from toushi.inspection.scores import ScoreTable
from toushi.messages import in_language, named
from toushi.messages.language import LANGUAGES
from toushi.server.requests import LIMITS, OPTION_LIMITS, select_safe_options
from toushi.server.wording import PAGE_FOLDER, read_page_words
from toushi.tasks import options_for

# These are not left to `mimetypes`, since the registry of Windows may call a script plain text.
MEDIA_TYPES = {"js": "text/javascript", "css": "text/css", "html": "text/html"}
PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data: blob:; "
    "connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'self'"
)
# The inspector's page has inline scripts. So it gets no origin, and can send no request.
FRAME_POLICY = (
    "sandbox allow-scripts allow-downloads; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
)


def build_router(
    run: Run, lang: str | None, languages: list[str], likely: list[str], *, takes_corrections: bool
) -> APIRouter:
    """`languages` are those that the user or the data has named. `likely` may be a guess."""
    router = APIRouter(include_in_schema=False)
    contents = _read_page_files()
    template = jinja2.Template(contents.pop("index.html"), autoescape=True)
    description = describe_run(run, lang, languages)
    description |= {"likely_languages": likely, "takes_corrections": takes_corrections}
    index = template.render(run=description)

    @router.get("/")
    async def send_index() -> Response:
        return _respond_with("index.html", index)

    @router.get("/page/{name:path}")
    async def send_file(name: str) -> Response:
        if name not in contents:
            raise HTTPException(404)
        return _respond_with(name, contents[name])

    return router


def describe_run(run: Run, lang: str | None, languages: list[str]) -> dict[str, Any]:
    """Return what the page's scripts import as `run`. It starts with the fields of `RunInfo`."""
    introductions = {code: run.introduction(code) for code in LANGUAGES}
    example = introductions["en"].example
    options = select_safe_options(options_for(run.task_class, "predict"))
    return run.info._asdict() | {
        "name": run.path.resolve().name,
        "task": run.task,
        "languages": languages,
        "input_description": {code: run.describe_input(code) for code in LANGUAGES},
        "lang": lang,  # of --lang, which comes before the browser's
        "words": read_page_words(),
        "limits": LIMITS._asdict(),
        "document_endings": ENDINGS,
        "version": __version__,
        "options": [_describe_option(option) for option in options],
        "scores": _describe_scores({code: one.scores for code, one in introductions.items()}),
        "example": vars(example) | {"content": base64.b64encode(example.content).decode()},
    }


def _describe_option(option: Option) -> dict[str, Any]:
    low, high = option.range or (0, math.inf)
    high = OPTION_LIMITS.get(option.name, high)
    return {
        "name": option.name,
        "help": option.help,
        "kind": {bool: "switch", int: "int"}.get(option.kind, "float"),
        "default": bool(option.default),  # of a switch
        "min": low if math.isfinite(low) else None,
        "max": high if math.isfinite(high) else None,
    }


def _describe_scores(tables: dict[str, ScoreTable]) -> dict[str, Any] | None:
    """`tables` has the same scores in each language."""
    english = tables["en"]
    if not english.verdict:
        return None
    metrics = list(english.rows[0][1])
    rows = []
    for index, (_, scores) in enumerate(english.rows):
        method = {lang: table.rows[index][0] for lang, table in tables.items()}
        rows.append([method, *(f"{scores[x]:.4g}" if x in scores else "" for x in metrics)])
    verdict = {lang: table.verdict for lang, table in tables.items()}
    names = [{lang: in_language(named(x), lang) for lang in tables} for x in metrics]
    return {"verdict": verdict, "has_lost": english.has_lost, "metrics": names, "rows": rows}


def _read_page_files() -> dict[str, str]:
    paths = [path for ending in MEDIA_TYPES for path in PAGE_FOLDER.rglob(f"*.{ending}")]
    contents = {path.relative_to(PAGE_FOLDER).as_posix(): path.read_text("utf-8") for path in paths}
    contents["base.css"] = (files("toushi.inspection") / "assets/page.css").read_text("utf-8")
    return contents


def _respond_with(name: str, content: str) -> Response:
    headers = {
        "Content-Security-Policy": FRAME_POLICY if name == "frame.html" else PAGE_POLICY,
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",  # another run or release may be served here tomorrow
    }
    media_type = MEDIA_TYPES[name.rpartition(".")[2]]
    return Response(content.encode(errors="replace"), headers=headers, media_type=media_type)
