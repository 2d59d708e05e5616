"""The routes of the page's editor, and the download of a translated file."""

import asyncio
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, UploadFile
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from toushi.data.contexts import Context, TextInContext
from toushi.documents.places import describe_place
from toushi.documents.translations import Translation
from toushi.errors import InputError
from toushi.messages import Message
from toushi.models.outputs import Origin
from toushi.server.documents.accounts import describe_account
from toushi.server.documents.downloads import MAX_SECONDS
from toushi.server.documents.service import DocumentService
from toushi.server.documents.steps import Contents
from toushi.server.refusals import refuse
from toushi.server.requests import LIMITS, Text
from toushi.server.wording import in_clients_language

MAX_BYTES_OF_TRANSLATIONS = 32 * 2**20


class Segment(BaseModel):
    text: Text
    place: str = ""
    context: str = ""


class Segments(BaseModel):
    segments: list[Segment] = Field(max_length=LIMITS.inputs)
    fingerprint: str = ""

    def list_inputs(self) -> list[TextInContext]:
        return [
            TextInContext(one.text, Context(one.context, self.fingerprint, one.place))
            for one in self.segments
        ]


class DocumentForm(BaseModel):
    file: UploadFile
    encoding: str | None = None


class TranslationForm(DocumentForm):
    fingerprint: str
    translations: UploadFile = Field(description="JSON: [output, origin] for each segment")


def build_router(documents: DocumentService) -> APIRouter:
    router = APIRouter(tags=["Documents"])
    as_form = Form(media_type="multipart/form-data")

    @router.post("/document/segments")
    async def list_segments(request: Request, form: Annotated[DocumentForm, as_form]) -> Response:
        """The document's `segments`, their `fingerprint`, and a count `already_translated`."""
        async with documents.receive(form.file, form.encoding) as upload:
            contents = await documents.read(request, upload)
        return await asyncio.to_thread(_describe_contents, request, contents)

    @router.post("/document/drafts")
    async def draft_segments(request: Request, body: Segments) -> dict[str, Any]:
        """Translate segments. The memory chooses by their places and contexts."""
        translations = await documents.translate(request, body.list_inputs())
        return {"drafts": [_describe_draft(request, one) for one in translations]}

    @router.post("/document/translation")
    async def render_document(
        request: Request, form: Annotated[TranslationForm, as_form]
    ) -> Response:
        """Put translations into the document. Its `url` can be fetched once."""
        translations = await asyncio.to_thread(_read_translations, form.translations)
        async with documents.receive(form.file, form.encoding) as upload:
            account = await documents.render(request, upload, form.fingerprint, translations)
        url = documents.offer(upload, account, is_single_use=True)
        details = await asyncio.to_thread(describe_account, request, account)
        return await asyncio.to_thread(JSONResponse, {"url": url, **details})

    @router.get("/download_file/{name}")
    async def send_download(request: Request, name: str) -> Response:
        if not (download := documents.downloads.fetch(name)):
            cause = Message(
                "no-such-download",
                "There is no such file. A translation is kept for {minutes} minutes at most.",
                minutes=MAX_SECONDS // 60,
            )
            return refuse(request, cause, 404)
        # A browser must never show an uploaded page, whose scripts would have the server's origin.
        headers = {
            "Content-Disposition": _name_attachment(download.name),
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        return Response(download.content, headers=headers, media_type="application/octet-stream")

    return router


def _read_translations(file: UploadFile) -> list[Translation]:
    try:
        content = file.file.read(MAX_BYTES_OF_TRANSLATIONS)
        pairs = TypeAdapter(list[tuple[str, Origin]]).validate_json(content)
    except ValidationError:
        raise InputError(
            "bad-translations",
            "`translations` must be at most {limit} MiB of JSON: "
            "[output, origin] for each segment.",
            limit=MAX_BYTES_OF_TRANSLATIONS // 2**20,
        ) from None
    return [Translation("", "", output, origin) for output, origin in pairs]


def _describe_contents(request: Request, contents: Contents) -> Response:
    segments = [_describe_segment(request, text) for text in contents.segments]
    return JSONResponse(contents._asdict() | {"segments": segments})


def _describe_segment(request: Request, text: TextInContext) -> dict[str, Any]:
    """`place` is the segment's key, so only `place_name` is translated."""
    place = text.context.place
    name = in_clients_language(request, describe_place(place))
    return {"text": text, "place": place, "place_name": name, "context": text.context.label}


def _describe_draft(request: Request, translation: Translation) -> dict[str, Any]:
    draft = {key: getattr(translation, key) for key in ("output", "origin", "confidence", "match")}
    return draft | {"notices": [in_clients_language(request, x) for x in translation.notices]}


def _name_attachment(name: str) -> str:
    """Some clients read only `filename`, which cannot hold any other letters than ASCII's."""
    escaped = quote(name, safe="")
    return f"attachment; filename=\"{escaped}\"; filename*=UTF-8''{escaped}"
