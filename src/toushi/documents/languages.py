"""Refuse a document that asks for another language than the run writes."""

from pathlib import Path

from babel import Locale, UnknownLocaleError

from toushi.data.languages import base_language
from toushi.data.readers.column_contents import column_script
from toushi.data.readers.column_names import is_same_language, written_language
from toushi.data.readers.sides import Side
from toushi.errors import InputError

_NO_LANGUAGE = ("", "und", "ll")  # a gettext template says LL
_IN_SEVERAL_SCRIPTS = ("az", "bs", "kk", "ku", "mn", "pa", "sd", "sr", "tt", "uz")


def check_language(path: Path, wanted: str, target: Side) -> None:
    """If the run's data named no language, its script is all that there is to compare."""
    if base_language(wanted) in _NO_LANGUAGE:
        return
    for written in filter(None, (target.language, target.chinese)):
        if base_language(written) not in _NO_LANGUAGE and not is_same_language(wanted, written):
            raise InputError(
                "document-for-other-language",
                "{path} is for '{wanted}', and this run writes '{written}'.",
                path=path,
                wanted=wanted,
                written=written,
            )
    if target.scripts and not target.language and _find_script(wanted) not in {"", *target.scripts}:
        raise InputError(
            "document-for-other-script",
            "{path} is for '{wanted}', and this run writes another script.",
            path=path,
            wanted=wanted,
        )


def _find_script(code: str) -> str:
    """Return the script of a language's own names for countries, or '' if it is not certain."""
    base = base_language(written_language(code))
    if base in _IN_SEVERAL_SCRIPTS or "@" in code or "latn" in code.casefold():
        return ""
    try:
        return column_script([*Locale(base).territories.values()])
    except (UnknownLocaleError, ValueError):
        return ""
