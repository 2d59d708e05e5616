"""The fixed text of the pages, the labs and the trace, in the reader's language."""

import tomllib
from functools import cache
from importlib.resources import files

from toushi.messages.catalogue import translate
from toushi.messages.language import current_language


class Words(dict[str, str]):
    """One section of `assets/words.toml`, and the common one, in one language."""

    def __init__(self, section: str, lang: str | None = None) -> None:
        self.lang = lang or current_language()
        for name in ("common", section):
            for key, english in read_english()[name].items():
                self[key] = translate(f"{name}.{key}", english, self.lang)


@cache
def read_english() -> dict[str, dict[str, str]]:
    """Return the English text of each key in each section."""
    return tomllib.loads((files(__package__) / "assets/words.toml").read_text("utf-8"))
