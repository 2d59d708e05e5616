"""Match the language codes that people write, such as zh-TW, with a model's own, such as zho_Hant.

The facts about languages are those of Unicode's CLDR, which Babel has.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from babel import Locale
from babel.core import get_global
from babel.localedata import locale_identifiers
from rapidfuzz import fuzz

from toushi.console import shorten
from toushi.errors import InputError

_CODE = re.compile(r"([a-z]{2,3})(?:_([a-z]{4}))?(?:_([a-z]{2}|\d{3}))?")
# In these, the models differ from CLDR's aliases.
_ALIASES = {
    "ajp": "ajp",
    "fuv": "ff",
    "no": "nb",
    "nor": "nb",
    "ns": "nso",
    "pbt": "ps",
    "quy": "qu",
    "tw": "tw",
    "twi": "tw",
}
# These codes of ISO 15924 stand for several of Unicode's scripts.
_MIXED_SCRIPTS = {
    "Hans": ["Hani", "Bopo"],
    "Hant": ["Hani", "Bopo"],
    "Jpan": ["Hani", "Hira", "Kana"],
    "Kore": ["Hani", "Hang"],
    "Aran": ["Arab"],
}
_NO_SCRIPT = {"", "Dsrt", "Shaw"}  # CLDR has English in two alphabets that never came into use
_SUGGESTIONS = 5


class Language(NamedTuple):
    base: str  # "zh" for zh, zho and cmn; empty if the text is no code
    script: str  # empty unless the code has one, or its region decides it
    region: str

    @property
    def likely_script(self) -> str:
        return self.script or _find_likely_script(self.base)


def parse_language(code: str) -> Language:
    found = _CODE.fullmatch(_fold(code))
    if not found:
        return Language("", "", "")
    base, script, region = found.groups("")
    alias = _ALIASES.get(base) or get_global("language_aliases").get(base, base)
    base = base if "_" in alias else alias
    region = region.upper()
    script = "Kore" if script == "hang" else script.title()  # NLLB's name for Korean's script
    return Language(base, script or _find_likely_script(f"{base}_{region}"), region)


def match_language(wanted: str, codes: Sequence[str], *, is_source: bool = False) -> str:
    """Return the one of a model's `codes` that is meant.

    A source may be in another script than its code's: M2M100's zh reads Traditional Chinese too.
    """
    language = parse_language(wanted)
    own = {code: parse_language(code) for code in codes}
    same = [code for code in codes if language.base and own[code].base == language.base]
    if language.script:
        same = [
            code
            for code in same
            if own[code].likely_script == language.script or (is_source and not own[code].script)
        ]
    same += [code for code in codes if _fold(code) == _fold(wanted)]
    if not same:
        raise _unknown_language_error(wanted, codes)

    def rate(code: str) -> tuple[bool, ...]:
        return (
            _fold(code) == _fold(wanted),
            own[code].likely_script == language.likely_script,
            own[code].region == language.region,
            not own[code].region,
            bool(own[code].script),
        )

    return max(same, key=rate)


def write_ordinary_code(wanted: str, matched: str = "") -> str:
    """Return the code for documents and the server: 'en' for eng_Latn, and 'zh-Hant' for zho_Hant.

    `matched` is the model's own code, which tells what kind of Chinese it writes.
    """
    language = parse_language(wanted)
    if not language.base:
        if matched:
            return wanted
        raise _unknown_language_error(wanted, [*Locale("en").languages])
    typed = _fold(wanted).partition("_")[0]
    script = language.script or (parse_language(matched).likely_script if matched else "")
    usual = _find_likely_script(f"{language.base}_{language.region}")
    if language.region or language.base != "zh":  # zh alone would pass for either kind of Chinese
        usual = usual or _find_likely_script(language.base) or "Latn"
    base = typed if len(typed) == 2 and typed != "ns" else language.base
    return "-".join(filter(None, [base, "" if script == usual else script, language.region]))


def list_scripts(code: str) -> set[str]:
    """Return each Unicode script that a language is written in, such as Cyrl and Latn for sr."""
    language = parse_language(code)
    locales = (name for name in locale_identifiers() if name.startswith(f"{language.base}_"))
    scripts = {language.script, _find_likely_script(language.base)}
    scripts |= {parse_language(name).script for name in locales}
    return {
        part for script in scripts - _NO_SCRIPT for part in _MIXED_SCRIPTS.get(script, [script])
    }


def _unknown_language_error(wanted: str, codes: Sequence[str]) -> InputError:
    """The user may have written a language's name, in English or in Chinese."""
    typed = _fold(wanted)[:40]
    base = parse_language(wanted).base
    english, chinese = Locale("en").languages, Locale("zh").languages

    def rate(code: str) -> tuple[bool, float]:
        own = parse_language(code).base
        names = [code, code.partition("_")[0], own, english.get(own, ""), chinese.get(own, "")]
        return bool(base) and own == base, max(fuzz.ratio(typed, _fold(name)) for name in names)

    nearest = sorted(codes, key=rate, reverse=True)[:_SUGGESTIONS]
    names = [english.get(parse_language(code).base) for code in nearest]
    listed = (f"{code} ({x})" if x else code for code, x in zip(nearest, names, strict=True))
    return InputError(
        "model-lacks-language",
        "--languages: the model has no language '{code}'. The nearest are: {nearest}.",
        code=shorten(wanted),
        nearest=", ".join(listed),
    )


def _find_likely_script(name: str) -> str:
    likely = get_global("likely_subtags").get(name)
    return likely.split("_")[1] if likely else ""


def _fold(code: str) -> str:
    """Marian writes its codes as >>fra<<, and M2M100 as __fr__."""
    return code.casefold().replace("-", "_").strip("<>_ ")
