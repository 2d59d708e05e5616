"""Self-contained HTML pages: every style, script and picture is inside the one file."""

import base64
import html
import io
import locale
import os
import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from toushi.errors import unknown
from toushi.inspection.messages import in_language
from toushi.paths import user_path
from toushi.runs.outputs import check_output, output_file

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False}


@dataclass(frozen=True)
class Page:
    """A page that works offline. A notebook displays it; `save` writes it to a file."""

    html: str = field(repr=False)

    @classmethod
    def render(cls, template: str, **values: Any) -> "Page":
        return cls(TEMPLATES.get_template(template).render(values))

    def save(self, path: str | os.PathLike[str]) -> None:
        check_output(path := user_path(path), "HTML")
        with output_file(path) as file:
            file.write(self.html.encode(errors="backslashreplace"))

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 900px; border: 0"
        return f'<iframe srcdoc="{html.escape(self.html)}" style="{style}"></iframe>'


def picture_url(pixels: np.ndarray) -> str:
    """(height, width, 3) bytes as an address that holds the picture itself."""
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


LANGUAGES = ("en", "zh")


class Words(dict[str, str]):
    """One section of `assets/words.toml`, and the common one, in one language."""

    def __init__(self, section: str, lang: str | None) -> None:
        self.lang = lang or _from_locale()
        if self.lang not in LANGUAGES:
            raise unknown("--lang", self.lang, LANGUAGES)
        entries = _sections()["common"] | _sections()[section]
        super().__init__({key: texts[self.lang] for key, texts in entries.items()})

    def message(self, english: str) -> str:
        return in_language(english, self.lang)


@cache
def _sections() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "assets/words.toml").read_text("utf-8"))


def _from_locale() -> str:
    names = [os.environ.get(variable) for variable in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")]
    name = next(filter(None, names), None) or locale.setlocale(locale.LC_CTYPE)
    return "zh" if name.lower().startswith(("zh", "chinese")) else "en"  # the second, on Windows
