"""Self-contained HTML pages: every style, script and picture is inside the one file."""

import base64
import html
import io
import os
from dataclasses import dataclass, field
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from toushi.inspection.words import Words
from toushi.messages import in_language, named
from toushi.messages.language import speaking
from toushi.paths import user_path
from toushi.runs.outputs import check_output, output_file

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=in_language,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
TEMPLATES.filters["named"] = named


@dataclass(frozen=True)
class Page:
    """A page that works offline. A notebook displays it; `save` writes it to a file."""

    html: str = field(repr=False)

    @classmethod
    def render(cls, template: str, words: Words, **values: Any) -> "Page":
        """Each message among the values is put into the language of `words`."""
        with speaking(words.lang):
            return cls(TEMPLATES.get_template(template).render(values, words=words))

    def save(self, path: str | os.PathLike[str]) -> None:
        path = user_path(path)
        check_output(path, "HTML")
        with output_file(path) as file:
            file.write(self.html.encode(errors="backslashreplace"))

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 900px; border: 0"
        return f'<iframe srcdoc="{html.escape(self.html)}" style="{style}"></iframe>'


def picture_url(pixels: np.ndarray) -> str:
    """Return a data URL that holds a picture of (height, width, 3) bytes."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
