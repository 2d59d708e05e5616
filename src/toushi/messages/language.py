"""The language that toushi speaks now: the one that was chosen, or else the system's."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

LANGUAGES = ("en", "zh")
# The choice for a whole process. Its threads see it, and the processes that it starts inherit it.
VARIABLE = "TOUSHI_LANG"
WINDOWS_CHINESE = 0x04  # the low ten bits of a language identifier, for every region

_language_of_call = ContextVar[str | None]("language_of_call", default=None)


def current_language() -> str:
    return chosen_language() or _system_language()


def chosen_language() -> str | None:
    """Return the language of `lang=`, --lang or TOUSHI_LANG, if there is one."""
    lang = _language_of_call.get() or os.environ.get(VARIABLE)
    return lang if lang in LANGUAGES else None


@contextmanager
def speaking(lang: str | None) -> Iterator[None]:
    """Speak `lang` in this thread meanwhile. None changes nothing."""
    before = _language_of_call.set(lang or _language_of_call.get())
    try:
        yield
    finally:
        _language_of_call.reset(before)


def _system_language() -> str:
    locale = os.environ.get("LC_ALL") or os.environ.get("LC_MESSAGES") or os.environ.get("LANG")
    if locale in ("C", "POSIX"):  # as in gettext, these beat LANGUAGE
        return "en"
    if name := os.environ.get("LANGUAGE") or locale:
        return "zh" if name.lower().startswith("zh") else "en"
    if sys.platform == "win32":
        display_language = ctypes.windll.kernel32.GetUserDefaultUILanguage()
        return "zh" if display_language & 0x3FF == WINDOWS_CHINESE else "en"
    return "en"
