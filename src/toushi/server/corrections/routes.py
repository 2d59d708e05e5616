"""Confirm a translation, and ask how far the model has learned."""

from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict

from toushi.server.requests import Text
from toushi.server.service import Service


class Correction(BaseModel):
    model_config = ConfigDict(extra="forbid")

    source: Text
    target: Text
    context: Text = ""


def build_router(service: Service) -> APIRouter:
    router = APIRouter(tags=["Corrections"])

    @router.get("/corrections")
    async def show_progress() -> dict[str, Any]:
        """`version` changes whenever the model has learned more."""
        return service.require_corrections().describe()

    @router.post("/corrections")
    async def confirm(request: Request, body: Correction) -> dict[str, Any]:
        """It answers once the correction is on the disk, and is an exact match."""
        corrections = service.require_corrections()
        await corrections.confirm(request, body.source, body.target, body.context)
        return corrections.describe()

    return router
