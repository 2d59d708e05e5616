"""toushi's own routes, which every run has."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Form, Request
from fastapi.responses import HTMLResponse

from toushi.api.predictor import Predictor
from toushi.messages.language import LANGUAGES
from toushi.models.outputs import Prediction
from toushi.server.requests import LIMITS, Texts, Uploads, add_option_fields
from toushi.server.service import Service
from toushi.server.wording import in_clients_language


def build_router(service: Service, lang: str | None) -> APIRouter:
    router = APIRouter()
    run = service.run
    body_class = add_option_fields(Uploads if run.info.upload else Texts, run.task_class)
    body_source = Form(media_type="multipart/form-data") if run.info.upload else Body()
    body_type: Any = Annotated[body_class, body_source]

    def predict_inputs(predictor: Predictor, inputs: list[str]) -> list[Prediction]:
        # Files go one at a time, since a request is given up only when the model is called.
        batches = [[path] for path in inputs] if run.info.upload else [inputs]
        return list(predictor.predictions(batches))

    @router.post("/predict")
    async def predict(request: Request, body: body_type) -> dict[str, list[Any]]:
        """`outputs` has one output for each input; `details`, what `predict --json` would add."""
        if run.info.translates:
            predictions = await service.translate(request, body.inputs, body.options())
        else:
            predictions = await service.answer(request, body, predict_inputs)
        return {
            "outputs": [prediction.output for prediction in predictions],
            "details": [_list_details(request, prediction) for prediction in predictions],
        }

    @router.post("/inspect", response_class=HTMLResponse)
    async def inspect(request: Request, body: body_type) -> str:
        """The page of `toushi inspect`, for the first input."""
        title = body.describe_first() if isinstance(body, Uploads) else None
        asked_lang = request.query_params.get("lang")
        page_lang = asked_lang if asked_lang in LANGUAGES else lang

        def render_page(predictor: Predictor, inputs: list[str]) -> str:
            return predictor.inspect(inputs[0], lang=page_lang, title=title).html

        return await service.answer_aside(request, body, render_page)

    @router.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "task": run.task, "limits": LIMITS._asdict()}

    return router


def _list_details(request: Request, prediction: Prediction) -> dict[str, Any]:
    notices = [in_clients_language(request, notice) for notice in prediction.notices]
    return {**prediction.details, "text": prediction.text, "notices": notices}
