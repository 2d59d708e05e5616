"""The page at /, on which to try the run."""

import base64

from toushi.api.run import Run
from toushi.inspection.pages import Page
from toushi.inspection.words import Words
from toushi.server.requests import LIMITS, OPTION_LIMITS, select_safe_options
from toushi.tasks import options_for


def render_home_page(run: Run, lang: str | None, languages: list[str]) -> Page:
    words = Words("serve", lang)
    scores, example = run.introduction(words.lang)
    data = {
        "words": words,
        "limits": LIMITS._asdict(),
        "example": vars(example) | {"content": base64.b64encode(example.content).decode()},
    }
    return Page.render(
        "serve.html",
        words=words,
        name=run.path.resolve().name,
        purpose=words.get(f"task_{run.task}", words["task"]).format(task=run.task),
        languages=languages,
        task=run.info,
        scores=scores,
        example=example,
        options=select_safe_options(options_for(run.task_class, "predict")),
        caps=OPTION_LIMITS,
        data=data,
    )
