"""Tell Word the language and the direction of a translation, for its spelling, fonts and layout."""

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex
from babel.core import get_global
from lxml import etree

from toushi.data.readers.xml import Element, name_of
from toushi.documents.word.formats import COMPLEX_SCRIPT_TWINS

_EAST_ASIAN = ("Hans", "Hant", "Jpan", "Kore")
_RIGHT_TO_LEFT = ("Arab", "Hebr", "Thaa", "Syrc", "Nkoo", "Adlm", "Rohg")
_SIMPLE = ("Latn", "Cyrl", "Grek", "Armn", "Geor", "")  # Word calls the other scripts complex
_RTL_LETTER = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_LTR_LETTER = regex.compile(r"\p{Bidi_Class=L}")
_LTR_STRETCH = regex.compile(
    r"(\p{Bidi_Class=L}(?:[^\p{Bidi_Class=R}\p{Bidi_Class=AL}]*\p{Bidi_Class=L})?)"
)

# Word wants settings in the schema's order. These are the ones that follow each of ours.
_AFTER_LANG = ("eastAsianLayout", "specVanish", "oMath", "rPrChange")
_FOLLOWERS = {
    "lang": _AFTER_LANG,
    "rtl": ("cs", "em", "lang", *_AFTER_LANG),
    "bidi": (
        *("adjustRightInd", "snapToGrid", "spacing", "ind", "contextualSpacing", "mirrorIndents"),
        *("suppressOverlap", "jc", "textDirection", "textAlignment", "textboxTightWrap"),
        *("outlineLvl", "divId", "cnfStyle", "rPr", "sectPr", "pPrChange"),
    ),
}


class Language(NamedTuple):
    tag: str  # as Word writes it, such as zh-CN; or "" if it is not known
    script: str
    is_rtl: bool


def find_language(code: str, translations: Sequence[str]) -> Language:
    """A run that does not know its language still shows its direction, by its letters."""
    base, *rest = code.partition("@")[0].lower().replace("_", "-").split("-")
    script = next((part.title() for part in rest if len(part) == 4), "")
    region = next((part.upper() for part in rest if len(part) == 2), "")
    likely = get_global("likely_subtags")
    keys = (f"{base}_{script or region}", base) if base != "und" else ()
    found = next((likely[key] for key in keys if key in likely), None)
    if found is None:
        text = regex.sub(r"</?[gx]\d+/?>", "", "".join(translations)[:100_000])
        is_rtl = len(_RTL_LETTER.findall(text)) > len(_LTR_LETTER.findall(text))
        return Language("", "", is_rtl)
    _, usual_script, usual_region = found.split("_")
    script, region = script or usual_script, region or usual_region
    return Language(f"{base}-{region}", script, script in _RIGHT_TO_LEFT)


def is_drawing(element: Element) -> bool:
    return "drawingml" in element.tag


def split_by_direction(text: str, language: Language) -> Iterator[tuple[str, bool]]:
    """Yield parts, and whether each is right to left. Word would turn Latin words round in one."""
    parts = _LTR_STRETCH.split(text) if language.is_rtl else ["", text]
    yield from ((part, index % 2 == 0) for index, part in enumerate(parts) if part)


def set_language_of_run(run: Element, language: Language, is_rtl: bool) -> None:
    properties = _find_or_add_first(run, "rPr")
    if is_drawing(run):
        properties.attrib.update({"lang": language.tag} if language.tag else {})
        return
    namespace = run.tag.removesuffix("r")
    flags = [*properties.iterchildren("{*}rtl", "{*}cs")]
    for name, twin in COMPLEX_SCRIPT_TWINS.items():
        if flags:
            _copy_setting(properties, twin, name)
        elif is_rtl or language.script not in (*_SIMPLE, *_EAST_ASIAN):
            _copy_setting(properties, name, twin)
    # A tracked change of format has an id, which two runs may not share.
    for setting in (*flags, *properties.iterchildren("{*}rPrChange")):
        properties.remove(setting)
    if is_rtl:
        _find_or_add_setting(properties, "rtl")
    if language.tag:
        _write_tag(_find_or_add_setting(properties, "lang"), language)
        if language.script not in _EAST_ASIAN:  # or quotation marks would be as wide as Chinese
            for fonts in properties.iterchildren("{*}rFonts"):
                fonts.attrib.pop(f"{namespace}hint", None)
    if not len(properties):
        run.remove(properties)


def set_language_of_paragraph(paragraph: Element, language: Language, source: str) -> None:
    if language.tag:
        for setting in paragraph.iterfind("{*}pPr/{*}rPr/{*}lang"):  # of the paragraph's mark
            _write_tag(setting, language)
    # A style may have made the source right to left, so removing the setting would not do.
    was_rtl = _RTL_LETTER.search(source) or paragraph.find("{*}pPr/{*}bidi") is not None
    if not (language.is_rtl or was_rtl):
        return
    properties = _find_or_add_first(paragraph, "pPr")
    if is_drawing(paragraph):
        properties.set("rtl", str(int(language.is_rtl)))
    else:
        setting = _find_or_add_setting(properties, "bidi")
        setting.attrib.clear()
        if not language.is_rtl:
            setting.set(setting.tag.removesuffix("bidi") + "val", "0")


def set_language_of_styles(styles: Element, language: Language) -> None:
    """Text that is typed later takes its language from these."""
    for setting in styles.iter("{*}lang"):
        _write_tag(setting, language)


def _write_tag(setting: Element, language: Language) -> None:
    """Word keeps three languages, and chooses among them by the script of each letter."""
    namespace = setting.tag.removesuffix("lang")
    setting.set(f"{namespace}val", language.tag)
    if language.script not in _SIMPLE:
        name = "eastAsia" if language.script in _EAST_ASIAN else "bidi"
        setting.set(namespace + name, language.tag)


def _copy_setting(properties: Element, name: str, new_name: str) -> None:
    """Give a setting's value to its twin. The one for complex scripts is the second of the two."""
    namespace = properties.tag.removesuffix("rPr")
    if (setting := properties.find(namespace + name)) is None:
        return
    for old in properties.findall(namespace + new_name):
        properties.remove(old)
    twin = copy.deepcopy(setting)
    twin.tag = namespace + new_name
    properties.insert(properties.index(setting) + (name in COMPLEX_SCRIPT_TWINS), twin)


def _find_or_add_first(parent: Element, name: str) -> Element:
    tag = etree.QName(etree.QName(parent).namespace, name).text
    if (found := parent.find(tag)) is None:
        found = etree.SubElement(parent, tag)
        parent.insert(0, found)
    return found


def _find_or_add_setting(properties: Element, name: str) -> Element:
    namespace = properties.tag.removesuffix(name_of(properties))
    if (found := properties.find(namespace + name)) is None:
        followers = (  # the settings of later versions, in other namespaces, come last
            x
            for x in properties.iterchildren("{*}*")
            if name_of(x) in _FOLLOWERS[name] or not x.tag.startswith(namespace)
        )
        follower = next(followers, None)
        found = etree.SubElement(properties, namespace + name)
        if follower is not None:
            follower.addprevious(found)
    return found
