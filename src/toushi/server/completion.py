"""The rest of a translation whose start has been typed."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict

from toushi.data.contexts import Context, TextInContext
from toushi.server.requests import Text
from toushi.server.service import Service
from toushi.server.worker import watch_client


class Beginning(BaseModel):
    model_config = ConfigDict(extra="forbid")

    input: Text
    prefix: Text
    context: Text = ""  # as PO's msgctxt, by which a memory chooses among its translations


def build_router(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post("/complete")
    async def complete(request: Request, body: Beginning) -> dict[str, str]:
        """`prefix` and `completion` together are a translation of `input`."""
        text = TextInContext(body.input, Context(body.context))
        with watch_client(request) as has_left:
            rest = await service.worker.run(
                lambda: service.predictor({}).complete(text, body.prefix), has_left
            )
        return {"completion": rest}

    return router
