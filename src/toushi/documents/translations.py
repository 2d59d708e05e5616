"""A document's translations, one for each segment: get them, and render the document from them.

No function here touches a file, so an editor can change some translations and render again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from toushi.data.contexts import Context, TextInContext
from toushi.data.readers.review_sheets import make_checksum
from toushi.data.sampling import chunks
from toushi.documents.accounting import Account, render_and_account
from toushi.documents.base import Document, Rendering, Reviewed, Segment
from toushi.messages import Message

if TYPE_CHECKING:  # the server renders in a new process, which must not wait for torch
    from toushi.models.outputs import MemoryMatch, Origin, Prediction

SEGMENTS_AT_ONCE = 200
_REFUSED = Message(
    "translation-refused",
    "the document keeps the source, since this translation is empty, or would break the file",
)

Predict = Callable[[list[str]], Iterable["Prediction"]]


class Translation(NamedTuple):
    place: str
    source: str
    output: str
    origin: Origin
    confidence: float | None = None
    notices: Sequence[str] = ()
    context: str = ""  # such as PO's msgctxt
    match: MemoryMatch | None = None  # the nearest, if there is a memory

    @property
    def is_from_memory(self) -> bool:
        return self.origin in ("memory", "review")


def make_fingerprint(segments: Sequence[Segment]) -> str:
    """It is the same for a copy of the document, under another name or saved again."""
    return make_checksum("\0".join(text for segment in segments for text in segment[:3]))


def add_contexts(segments: Sequence[Segment]) -> list[TextInContext]:
    """Return the inputs for a translator. Its memory chooses by their contexts."""
    fingerprint = make_fingerprint(segments)
    return [TextInContext(x.text, Context(x.context, fingerprint, x.place)) for x in segments]


def translate_segments(inputs: Iterable[TextInContext], predict: Predict) -> Iterator[Translation]:
    for batch in chunks(inputs, SEGMENTS_AT_ONCE):
        for text, prediction in zip(batch, predict([*batch]), strict=True):
            yield make_translation(text, prediction)


def make_translation(text: TextInContext, prediction: Prediction) -> Translation:
    return Translation(
        text.context.place,
        str(text),
        prediction.output,
        prediction.origin or "model",
        prediction.confidence,
        prediction.notices,
        text.context.label,
        prediction.match,
    )


def render_translations(
    document: Document, translations: Sequence[Translation], language: str
) -> Account:
    from_memory = {index for index, one in enumerate(translations) if one.is_from_memory}
    outputs = [
        Reviewed(one.output) if one.origin == "review" else one.output for one in translations
    ]
    return render_and_account(document, outputs, language, from_memory)


def add_rendering_notices(
    translations: Sequence[Translation], rendering: Rendering
) -> list[Translation]:
    """Add what went wrong when each was put into the document. A refused one has no confidence."""
    notices = defaultdict(list)
    for place, notice in [*((place, _REFUSED) for place in rendering.refused), *rendering.notices]:
        notices[place].append(notice)
    return [
        one._replace(
            notices=[*one.notices, *notices[one.place]],
            confidence=0.0 if _REFUSED in notices[one.place] else one.confidence,
        )
        for one in translations
    ]
