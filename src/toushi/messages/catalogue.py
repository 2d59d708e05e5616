"""The gettext catalogue. An entry's context is a message's code, and its id is the English."""

import gettext
import io
import locale
import os
from functools import cache
from importlib.resources import files

LANGUAGES = ("en", "zh")


def locale_language() -> str:
    """Return the language to use when --lang is not given."""
    names = [os.environ.get(variable) for variable in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")]
    name = next(filter(None, names), None) or locale.setlocale(locale.LC_CTYPE)
    return "zh" if name.lower().startswith(("zh", "chinese")) else "en"  # the second, on Windows


def translate(code: str, english: str, lang: str) -> str:
    """Return the template in that language, or the English if the catalogue lacks it."""
    return _translations(lang).pgettext(code, english)


@cache
def _translations(lang: str) -> gettext.NullTranslations:
    if lang == "en" or lang not in LANGUAGES:
        return gettext.NullTranslations()
    import polib

    # It is compiled here, so that no .mo file can be out of date.
    source = (files(__package__) / f"{lang}.po").read_text("utf-8")
    return gettext.GNUTranslations(io.BytesIO(polib.pofile(source).to_binary()))
