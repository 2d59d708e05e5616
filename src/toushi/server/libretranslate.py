"""LibreTranslate's API, which translators' editors and browser add-ons already call."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, ValidationError

from toushi.data.languages import base_language
from toushi.documents import html
from toushi.documents.splicing import Spliced
from toushi.errors import InputError
from toushi.models.outputs import Prediction
from toushi.server.requests import LIMITS

Predict = Callable[[Request, list[str], dict[str, Any]], Awaitable[list[Prediction]]]
MAX_TEXTS = 1000  # an add-on sends a page's phrases together
MAX_CHARACTERS = LIMITS.inputs * LIMITS.characters
_NAMES = {"ar": "Arabic", "de": "German", "en": "English", "es": "Spanish", "fr": "French"}
_NAMES |= {"it": "Italian", "ja": "Japanese", "ko": "Korean", "pt": "Portuguese"}
_NAMES |= {"ru": "Russian", "zh": "Chinese"}


class Query(BaseModel):
    """Other fields, such as `api_key`, are ignored."""

    q: Annotated[str, Field(min_length=1)] | Annotated[list[str], Field(max_length=MAX_TEXTS)]
    source: str
    target: str
    format: Literal["text", "html", "", None] = "text"
    alternatives: int | None = Field(0, ge=0, lt=LIMITS.beam)


def routes(predict: Predict, languages: Sequence[str]) -> APIRouter:
    router = APIRouter(tags=["LibreTranslate"])

    def pair() -> Sequence[str]:
        if not languages:
            raise InputError(
                "This run does not know its languages. Serve it with --languages zh,en."
            )
        return languages

    @router.get("/languages")
    async def list_languages() -> list[dict[str, Any]]:
        source, target = pair()
        return [
            {"code": code, "name": _NAMES.get(base_language(code), code), "targets": targets}
            for code, targets in ((source, [target]), (target, []))
        ]

    @router.post("/translate")
    async def translate(request: Request) -> dict[str, Any]:
        """JSON or a form: `q` (a text or a list), `source`, `target`, `format`, `alternatives`."""
        query, (source, target) = await _query_of(request), pair()
        asked = base_language(query.source), base_language(query.target)
        if asked[0] not in ("auto", base_language(source)) or asked[1] != base_language(target):
            raise InputError(
                f"{query.source[:20]} to {query.target[:20]} is not supported, "
                f"only {source} to {target}."
            )
        texts = [query.q] if isinstance(query.q, str) else query.q
        if sum(map(len, texts)) > MAX_CHARACTERS:
            raise InputError(
                f"Invalid request: it exceeds the limit of {MAX_CHARACTERS:,} characters."
            )
        if query.format == "html":
            pages = [Spliced(text, html.passages(text)) for text in texts]
            groups = [[segment.text for segment in page.segments] for page in pages]
        else:  # by line, so that a long text takes turns with other requests
            groups = [text.splitlines(keepends=True) for text in texts]
        if any(len(text) > LIMITS.characters for group in groups for text in group):
            raise InputError(
                f"Invalid request: a paragraph is over {LIMITS.characters:,} characters."
            )
        options = {"n_best": query.alternatives + 1} if query.alternatives else {}
        remaining = iter(
            await predict(request, [text for group in groups for text in group], options)
        )
        found = [[next(remaining) for _ in group] for group in groups]
        outputs = [[prediction.output for prediction in some] for some in found]
        answer: dict[str, list[Any]] = {"translatedText": [*map("".join, outputs)]}
        if query.format == "html":
            answer["translatedText"] = [
                x.translated(y).decode() for x, y in zip(pages, outputs, strict=True)
            ]
        if query.source == "auto":
            answer["detectedLanguage"] = [_detected(some, source) for some in found]
        if query.alternatives:
            answer["alternatives"] = [_alternatives(some, query.format) for some in found]
        return {key: x[0] if isinstance(query.q, str) else x for key, x in answer.items()}

    return router


async def _query_of(request: Request) -> Query:
    try:
        if "json" in request.headers.get("content-type", ""):
            return Query.model_validate_json(await request.body())
        if "multipart" in request.headers.get("content-type", ""):
            async with request.form(max_files=0, max_fields=MAX_TEXTS + 10) as form:
                fields: dict[str, Any] = {name: form.getlist(name) for name in form}
        else:  # curl -d sends UTF-8 unescaped, which Starlette would take for Latin-1
            fields = parse_qs((await request.body()).decode(errors="replace"))
        return Query.model_validate({k: v if v[1:] else v[0] for k, v in fields.items()})
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{name} parameter: " for name in first["loc"][:1])
        raise InputError(f"Invalid request: {place}{first['msg']}.") from None


def _detected(found: list[Prediction], source: str) -> dict[str, Any]:
    """The run knows one language, so all it can tell is how well it coped."""
    sure = min((prediction.details["confidence"] for prediction in found), default=0)
    return {"language": source, "confidence": round(100 * sure)}


def _alternatives(found: list[Prediction], format: str | None) -> list[str]:
    whole = len(found) == 1 and format != "html"
    return [entry["output"] for entry in found[0].details["n_best"][1:]] if whole else []
