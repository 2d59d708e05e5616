"""The words of pages and explanations, in English and Chinese."""

import locale
import os
import tomllib
from importlib.resources import files

from toushi.errors import unknown

LANGUAGES = ("en", "zh")


class Words(dict[str, str]):
    """One section of `assets/words.toml`, and the common one, in one language."""

    def __init__(self, section: str, lang: str | None) -> None:
        self.lang = lang or _from_locale()
        if self.lang not in LANGUAGES:
            raise unknown("--lang", self.lang, LANGUAGES)
        sections = tomllib.loads(
            files(__package__).joinpath("assets/words.toml").read_text("utf-8")
        )
        entries = sections["common"] | sections[section]
        super().__init__({key: texts[self.lang] for key, texts in entries.items()})


def _from_locale() -> str:
    names = [os.environ.get(variable) for variable in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")]
    name = next(filter(None, names), None) or locale.setlocale(locale.LC_CTYPE)
    return "zh" if name.lower().startswith(("zh", "chinese")) else "en"  # the second, on Windows
