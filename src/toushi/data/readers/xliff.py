"""What XLIFF 1.2 and 2 say of a segment: a <trans-unit> in the first, a <segment> in the second."""

from toushi.data.readers.xml import Element, name_of

SEGMENTS = ("trans-unit", "segment")


def child(segment: Element, name: str) -> Element:
    return segment.find(f"{{*}}{name}")


def languages_of(segment: Element) -> tuple[str, str]:
    """Return the source and target languages. Each is '' if the file does not name it."""
    for outer in segment.iterancestors():
        if source := outer.get("source-language") or outer.get("srcLang"):
            return source, outer.get("target-language") or outer.get("trgLang") or ""
    return "", ""


def is_translatable(segment: Element) -> bool:
    choices = (x.get("translate") for x in (segment, *segment.iterancestors()))
    return next(filter(None, choices), "yes") != "no" and child(segment, "source") is not None


def has_target(segment: Element) -> bool:
    target = child(segment, "target")
    if target is None:
        return False
    codes = [inner for inner in target.iterdescendants() if name_of(inner) not in ("mrk", "")]
    return bool(codes or "".join(target.itertext()).strip())


def is_unreviewed(segment: Element) -> bool:
    """Tell whether a segment says that it needs review. Many tools write no state at all."""
    holder = segment if name_of(segment) == "segment" else child(segment, "target")
    state = holder.get("state", "")
    return state.startswith(("new", "needs-", "initial")) or segment.get("approved") == "no"
