"""The gettext catalogue. An entry's context is a message's code, and its id is the English."""

import gettext
import io
from functools import cache
from importlib.resources import files

from toushi.messages.language import LANGUAGES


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
