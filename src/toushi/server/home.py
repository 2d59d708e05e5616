"""The page at /, on which to try the run."""

import base64

from toushi.api.run import Run
from toushi.inspection.pages import Page
from toushi.inspection.words import Words
from toushi.server.requests import CAPS, LIMITS, offered
from toushi.tasks import options_for


def home_page(run: Run, lang: str, languages: list[str]) -> Page:
    words, (scores, example) = Words("serve", lang), run.introduction(lang)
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
        options=offered(options_for(run.task_class, "predict")),
        caps=CAPS,
        data=data,
    )
