"""LibreTranslate's API, which translators' editors and browser add-ons already call."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qs

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import UploadFile

from toushi.data.languages import base_language
from toushi.data.readers.column_names import is_same_language
from toushi.documents import ENDINGS, html, limits
from toushi.errors import InputError
from toushi.messages import Message
from toushi.models.outputs import Prediction
from toushi.server.documents.accounts import describe_account
from toushi.server.documents.service import DocumentService
from toushi.server.requests import LIMITS, MAX_CHARACTERS, Text
from toushi.server.service import Service

MAX_TEXTS = 1000  # an add-on sends a page's phrases together
MAX_FIELDS = MAX_TEXTS + 10
MAX_FILES = 10  # some clients send other fields as files too
CHARACTERS_TO_DETECT = 300
# Lines and tags cost memory as they do in a document. A queue full of small requests has no more
# of them than one document may have, and large requests are answered one at a time.
DOCUMENT_LIMIT = limits.LIMITS["html"]
MAX_MARKS_OF_SMALL_REQUEST = DOCUMENT_LIMIT.marks // LIMITS.queue
_NAMES = {
    "ar": "Arabic",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "pt": "Portuguese",
    "pt-BR": "Portuguese (Brazil)",
    "ru": "Russian",
    "zh": "Chinese",
    "zh-Hant": "Chinese (traditional)",
}
_NO_FILE = Message("no-file-parameter", "Invalid request: send one upload, in the field `file`.")
_OLDER_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}  # LibreTranslate still accepts these


class TextQuery(BaseModel):
    """Other fields, such as `api_key`, are ignored."""

    q: Annotated[str, Field(min_length=1)] | Annotated[list[str], Field(max_length=MAX_TEXTS)]

    def list_texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class PairQuery(BaseModel):
    source: str
    target: str


class FileQuery(PairQuery):
    encoding: str | None = None  # LibreTranslate does not have this one


class Query(PairQuery, TextQuery):
    format: Literal["text", "html", "", None] = "text"
    alternatives: int | None = Field(0, ge=0, lt=LIMITS.beam)


class Suggestion(PairQuery):
    q: Annotated[Text, Field(min_length=1)]
    s: Annotated[Text, Field(min_length=1)]


AnyQuery = TypeVar("AnyQuery", bound=BaseModel)


def build_router(
    service: Service, documents: DocumentService, languages: Sequence[str]
) -> APIRouter:
    router = APIRouter(tags=["LibreTranslate"])
    large_request_turn = asyncio.Lock()

    def require_pair() -> Sequence[str]:
        if not languages:
            raise InputError(
                "languages-unknown",
                "This run does not know its languages. Serve it with --languages SOURCE,TARGET.",
            )
        codes = [_to_libretranslate_code(code) for code in languages]
        return codes if codes[0] != codes[1] else languages  # en-US to en-GB needs its regions

    def check_languages(query: PairQuery) -> None:
        source, target = require_pair()
        if target == "zh":  # the run's own text may show which script it writes
            target = _to_libretranslate_code(documents.target.chinese or target)
        _check_languages(query, source, target)

    @router.get("/languages")
    async def list_languages() -> list[dict[str, Any]]:
        source, target = require_pair()
        return [
            _describe_language(source) | {"targets": [target]},
            _describe_language(target) | {"targets": []},
        ]

    @router.get("/frontend/settings")
    async def show_settings() -> dict[str, Any]:
        source, target = require_pair()
        return {
            "apiKeys": False,
            "charLimit": MAX_CHARACTERS,
            "filesTranslation": True,
            "frontendTimeout": 500,  # the milliseconds that a page waits after a key press
            "keyRequired": False,
            "language": {
                "source": _describe_language(source),
                "target": _describe_language(target),
            },
            "suggestions": service.corrections is not None,
            "supportedFilesFormat": ENDINGS,
        }

    @router.post("/detect")
    async def detect(request: Request) -> list[dict[str, Any]]:
        """The answer is always the run's source, with its confidence on the start of `q`."""
        query = await _read_query(request, TextQuery)
        source, _ = require_pair()
        sample = " ".join(query.list_texts()).strip()[:CHARACTERS_TO_DETECT]
        predictions = await service.translate(request, [sample] if sample else [], {})
        return [_describe_detection(predictions, source)]

    @router.post("/translate")
    async def translate(request: Request) -> dict[str, Any]:
        """It takes `q` (a text or a list), `source`, `target`, `format` and `alternatives`."""
        query = await _read_query(request, Query)
        source, target = require_pair()
        check_languages(query)
        _check_length(query)
        is_large = await asyncio.to_thread(_count_marks, query) > MAX_MARKS_OF_SMALL_REQUEST
        async with large_request_turn if is_large else nullcontext():
            return await _translate_query(service, request, query, source, target)

    @router.post("/suggest")
    async def suggest(request: Request) -> dict[str, bool]:
        """It takes `q`, its corrected translation `s`, `source` and `target`."""
        corrections = service.require_corrections()
        suggestion = await _read_query(request, Suggestion)
        check_languages(suggestion)
        await corrections.confirm(request, suggestion.q, suggestion.s)
        return {"success": True}

    @router.post("/translate_file")
    async def translate_file(request: Request) -> dict[str, Any]:
        """It takes a form with `file`, `source` and `target`."""
        if "multipart" not in request.headers.get("content-type", ""):
            raise InputError(_NO_FILE)
        async with request.form(max_files=MAX_FILES, max_fields=MAX_FIELDS) as form:
            query = _validate_fields(FileQuery, {**form, **request.query_params})
            check_languages(query)
            files = [one for one in form.getlist("file") if isinstance(one, UploadFile)]
            if len(files) != 1:
                raise InputError(_NO_FILE)
            address, account = await documents.translate_file(request, files[0], query.encoding)
        details = await asyncio.to_thread(describe_account, request, account)
        return {"translatedFileUrl": f"{request.base_url}{address}", **details}

    return router


async def _translate_query(
    service: Service, request: Request, query: Query, source: str, target: str
) -> dict[str, Any]:
    texts = query.list_texts()
    if query.format == "html":  # in a thread, or every other request would wait
        pages = await asyncio.to_thread(_parse_pages, texts)
        groups = [[segment.text for segment in page.segments] for page in pages]
    else:
        groups = [_split_lines(text, service) for text in texts]
    segments = [segment for group in groups for segment in group]
    if any(len(segment) > LIMITS.characters for segment in segments):
        raise InputError(
            "paragraph-too-long",
            "Invalid request: a paragraph is over {limit:,} characters.",
            limit=LIMITS.characters,
        )

    options = {"n_best": query.alternatives + 1} if query.alternatives else {}
    remaining = iter(await service.translate(request, segments, options))
    predictions = [[next(remaining) for _ in group] for group in groups]  # a list for each text
    outputs = [[prediction.output for prediction in group] for group in predictions]

    answer: dict[str, list[Any]] = {}
    if query.format == "html":
        answer["translatedText"] = await asyncio.to_thread(_render_pages, pages, outputs, target)
    else:
        answer["translatedText"] = ["".join(group) for group in outputs]
    if query.source == "auto":
        answer["detectedLanguage"] = [_describe_detection(group, source) for group in predictions]
    if query.alternatives:
        answer["alternatives"] = [_list_alternatives(group, query.format) for group in predictions]
    if isinstance(query.q, str):
        return {key: values[0] for key, values in answer.items()}
    return answer


def _split_lines(text: str, service: Service) -> list[str]:
    """A long text takes turns with other requests. One that was corrected is looked up whole."""
    is_corrected = service.corrections and service.corrections.has_source(text)
    return [text] if is_corrected else text.splitlines(keepends=True)


def _check_languages(query: PairQuery, source: str, target: str) -> None:
    is_source = base_language(query.source) == "auto" or _is_same_language(query.source, source)
    if not (is_source and _is_same_language(query.target, target)):
        raise InputError(
            "unsupported-language-pair",
            "{asked_source} to {asked_target} is not supported, only {source} to {target}.",
            asked_source=query.source[:20],
            asked_target=query.target[:20],
            source=source,
            target=target,
        )


def _check_length(query: Query) -> None:
    if sum(map(len, query.list_texts())) > MAX_CHARACTERS:
        raise InputError(
            "request-too-long",
            "Invalid request: it exceeds the limit of {limit:,} characters.",
            limit=MAX_CHARACTERS,
        )


def _count_marks(query: Query) -> int:
    """Count the request's lines and tags, and refuse more than a document may have."""
    content = "".join(query.list_texts()).encode(errors="replace")
    count = len(re.findall(DOCUMENT_LIMIT.mark_pattern, content))
    if count > DOCUMENT_LIMIT.marks:
        raise InputError(
            "request-too-many-marks",
            "Invalid request: it has over {limit:,} lines and tags.",
            limit=DOCUMENT_LIMIT.marks,
        )
    return count


async def _read_query(request: Request, kind: type[AnyQuery]) -> AnyQuery:
    """Read a JSON body, or else a form and the URL's query, which wins as in LibreTranslate."""
    if "json" in request.headers.get("content-type", ""):
        return _validate_fields(kind, await request.body())
    fields = await _read_form(request)
    fields |= {name: request.query_params.getlist(name) for name in request.query_params}
    values = {name: given if len(given) > 1 else given[0] for name, given in fields.items()}
    return _validate_fields(kind, values)


def _validate_fields(kind: type[AnyQuery], fields: dict[str, Any] | bytes) -> AnyQuery:
    """Bytes are JSON."""
    try:
        if isinstance(fields, bytes):
            return kind.model_validate_json(fields)
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"]
        if first["loc"]:
            name = first["loc"][0]
            cause = Message("bad-parameter", "{name} parameter: {cause}", name=name, cause=cause)
        raise InputError("invalid-request", "Invalid request: {cause}.", cause=cause) from None


async def _read_form(request: Request) -> dict[str, list[Any]]:
    if "multipart" in request.headers.get("content-type", ""):
        async with request.form(max_files=0, max_fields=MAX_FIELDS) as form:
            return {name: form.getlist(name) for name in form}
    # curl -d sends UTF-8 unescaped, which Starlette would take for Latin-1.
    body = (await request.body()).decode(errors="replace")
    try:
        return await asyncio.to_thread(parse_qs, body, max_num_fields=MAX_FIELDS)
    except ValueError:
        raise InputError(
            "too-many-fields", "Invalid request: it has over {limit:,} fields.", limit=MAX_FIELDS
        ) from None


def _parse_pages(texts: list[str]) -> list[html.Page]:
    return [html.Page(text) for text in texts]


def _render_pages(pages: list[html.Page], outputs: list[list[str]], language: str) -> list[str]:
    pairs = zip(pages, outputs, strict=True)
    return [page.render(texts, language).content.decode() for page, texts in pairs]


def _to_libretranslate_code(code: str) -> str:
    """Return the code without its region, unless LibreTranslate tells that variant apart."""
    language, *subtags = code.casefold().replace("_", "-").split("-")
    if language == "zh" and subtags:  # a script comes before a region, and decides
        return "zh-Hant" if subtags[0] in ("hant", "tw", "hk", "mo") else "zh-Hans"
    return "pt-BR" if language == "pt" and "br" in subtags else language


def _is_same_language(first: str, second: str) -> bool:
    """A region makes no difference, but the two scripts of Chinese do."""
    return is_same_language(*(_OLDER_CODES.get(code.casefold(), code) for code in (first, second)))


def _describe_language(code: str) -> dict[str, Any]:
    return {"code": code, "name": _NAMES.get(code) or _NAMES.get(base_language(code), code)}


def _describe_detection(predictions: list[Prediction], source: str) -> dict[str, Any]:
    """Name the run's one source language, with the lowest confidence of these translations."""
    confidence = min((prediction.confidence or 0 for prediction in predictions), default=0)
    return {"language": source, "confidence": round(100 * confidence)}


def _list_alternatives(predictions: list[Prediction], format: str | None) -> list[str]:
    """Return the other candidates. Only a single line of plain text has any."""
    if len(predictions) != 1 or format == "html":
        return []
    candidates = predictions[0].n_best or []
    return [candidate["output"] for candidate in candidates[1:]]
