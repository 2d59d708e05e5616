"""The words for places in a Word file, such as "header1, paragraph 3, text box"."""

from toushi.messages import Message

CHOICE = Message("place-choice", "choice")
DESCRIPTION = Message("place-description", "description")
LABEL = Message("place-label", "label")
NUMBERING = Message("place-numbering", "numbering")
TEXT_BOX = Message("place-text-box", "text box")
TIP = Message("place-tip", "tip")
WORD_ART = Message("place-word-art", "WordArt")


def name_paragraph(number: int) -> Message:
    return Message("place-paragraph", "paragraph {number}", number=number)


def name_before_paragraph(number: int) -> Message:
    return Message("place-before-paragraph", "before paragraph {number}", number=number)


def name_file_part(stem: str) -> str:
    """Name an XML part of the file, such as header1. An unknown one keeps its own name."""
    kind = stem.rstrip("0123456789")
    number = stem.removeprefix(kind)
    names = {
        "header": Message("place-header", "header{number}", number=number),
        "footer": Message("place-footer", "footer{number}", number=number),
        "footnotes": Message("place-footnotes", "footnotes{number}", number=number),
        "endnotes": Message("place-endnotes", "endnotes{number}", number=number),
        "comments": Message("place-comments", "comments{number}", number=number),
        "chart": Message("place-chart", "chart{number}", number=number),
        "drawing": Message("place-drawing", "drawing{number}", number=number),
    }
    return names.get(kind, stem)
