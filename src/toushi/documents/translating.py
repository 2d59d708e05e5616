"""Translate one file into another, and say what to review first."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from toushi.console import shorten
from toushi.data.readers.sides import Side
from toushi.documents import FORMATS, format_of, open_document
from toushi.documents.accounting import report_account
from toushi.documents.base import Segment
from toushi.documents.languages import check_language
from toushi.documents.places import describe_place
from toushi.documents.review import check_review_path, write_review_sheet
from toushi.documents.translations import (
    Predict,
    Translation,
    add_contexts,
    add_rendering_notices,
    make_fingerprint,
    render_translations,
    translate_segments,
)
from toushi.errors import InputError
from toushi.messages import Message, counted, say, warn
from toushi.models.outputs import notice_summaries
from toushi.progress import progress
from toushi.runs.outputs import check_output, output_file

LEAST_CONFIDENT = 5


def translate_document(
    path: Path,
    output: Path,
    predict: Predict,
    target: Side,
    other_inputs: Iterable[Path],
    encoding: str | None = None,
    review: Path | None = None,
) -> dict[str, Any]:
    """Write the translation to `output`, and return its summary. `target` is what the run writes.

    `review` is the path for a sheet to correct.
    """
    document = open_document(path, encoding)
    check_language(path, document.language, target)
    _check_output(path, output, other_inputs)
    if review:
        check_review_path(review)

    translations = _translate_with_progress(path, document.segments, predict)
    account = render_translations(document, translations, target.language or target.chinese)
    rendering = account.rendering
    translations = add_rendering_notices(translations, rendering)
    with output_file(output) as file:
        file.write(rendering.content)

    summary = {
        "segments": len(translations),
        "from_memory": sum(one.is_from_memory for one in translations),
        "repaired": sum(one.origin == "repaired" for one in translations),
        "already_translated": document.already_translated,
        "left_untranslated": rendering.refused,
        "left_in_source": [entry._asdict() for entry in account.left],
        "damaged": account.damaged,
        "least_confident": _find_least_confident(translations),
        "translations": [one._asdict() for one in translations],
    }
    _report_counts(summary, output)
    noted = [one for one in translations if one.notices]
    for notice in notice_summaries((describe_place(one.place) for one in noted), noted, "segment"):
        warn(notice)
    report_account(account)
    _report_what_to_review(summary)
    if review:
        write_review_sheet(review, translations, make_fingerprint(document.segments))
    return summary


def _check_output(path: Path, output: Path, other_inputs: Iterable[Path]) -> None:
    format = str(format_of(path))
    endings = (path.suffix.lower(),) if format == "subtitles" else FORMATS[format]
    if format_of(output) and output.suffix.lower() not in endings:
        raise InputError(
            "translation-in-other-format",
            "{output}: a translation has its source's format. End the name with {ending}.",
            output=output,
            ending=endings[0],
        )
    kind = Message("kind-document", "a {ending} file", ending=endings[0])
    check_output(output, kind, [path, *other_inputs], endings)


def _translate_with_progress(
    path: Path, segments: Sequence[Segment], predict: Predict
) -> list[Translation]:
    translations = []
    with progress(Message("translating-document", "Translating {path}", path=path)) as report:
        for translation in translate_segments(add_contexts(segments), predict):
            translations.append(translation)
            report(len(translations) / len(segments))
    return translations


def _find_least_confident(translations: Sequence[Translation]) -> list[dict[str, Any]]:
    doubtful: list[dict[str, Any]] = [
        {key: getattr(one, key) for key in ("place", "source", "output", "confidence")}
        for one in translations
        if one.confidence is not None and one.confidence < 1
    ]
    return sorted(doubtful, key=lambda entry: entry["confidence"])[:LEAST_CONFIDENT]


def _report_counts(summary: dict[str, Any], output: Path) -> None:
    counts = Message(
        "segments-translated",
        "{segments} translated",
        segments=counted(summary["segments"], "segment"),
    )
    if summary["from_memory"]:
        counts = Message(
            "segments-from-memory",
            "{counts}, {number:,} of them from the memory",
            counts=counts,
            number=summary["from_memory"],
        )
    if summary["repaired"]:
        counts = Message(
            "segments-repaired",
            "{counts}, {number:,} from repaired matches",
            counts=counts,
            number=summary["repaired"],
        )
    if summary["already_translated"]:
        counts = Message(
            "segments-already-translated",
            "{counts}, {number:,} left with the translation that they had",
            counts=counts,
            number=summary["already_translated"],
        )
    say("document-written", "Wrote {output}: {counts}.", output=output, counts=counts)


def _report_what_to_review(summary: dict[str, Any]) -> None:
    if summary["least_confident"]:
        say("least-confident-heading", "The least confident, to review first:")
    for entry in summary["least_confident"]:
        say(
            "least-confident-segment",
            "  {confidence:.2f}  {place}: {source}\n        {translation}",
            confidence=entry["confidence"],
            place=describe_place(entry["place"]),
            source=_to_short_line(entry["source"]),
            translation=_to_short_line(entry["output"]),
        )


def _to_short_line(text: str) -> str:
    return shorten(" ".join(text.split()))
