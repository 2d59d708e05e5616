"""Translate one file into another, and say what to review first."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from toushi.console import shorten
from toushi.data.languages import base_language
from toushi.data.sampling import chunks
from toushi.documents import FORMATS, format_of, open_document
from toushi.documents.base import Segment
from toushi.errors import InputError
from toushi.messages import Message, counted, say, warn
from toushi.models.outputs import Prediction, notice_summaries
from toushi.progress import progress
from toushi.runs.outputs import check_output, output_file

SEGMENTS_AT_ONCE = 200
LEAST_CONFIDENT = 5

Predict = Callable[[list[str]], Iterable[Prediction]]


def translate_document(
    path: Path,
    output: Path,
    predict: Predict,
    language: str,
    other_inputs: Iterable[Path],
    encoding: str | None = None,
) -> dict[str, Any]:
    """Write the translation to `output`, and return its summary. The run writes `language`."""
    document = open_document(path, encoding)
    _check_language(path, document.language, language)
    _check_output(path, output, other_inputs)

    predictions = _translate_segments(path, document.segments, predict)
    from_memory = {n for n, one in enumerate(predictions) if one.match and one.match["exact"]}
    rendering = document.render([one.output for one in predictions], language, from_memory)
    with output_file(output) as file:
        file.write(rendering.content)

    summary = {
        "segments": len(predictions),
        "from_memory": len(from_memory),
        "already_translated": document.already_translated,
        "left_untranslated": rendering.refused,
        "least_confident": _find_least_confident(document.segments, predictions),
    }
    _report_counts(summary, output)
    places = (segment.place for segment in document.segments)
    for notice in notice_summaries(places, predictions, "segment"):
        warn(notice)
    _report_what_to_review(summary)
    return summary


def _check_language(path: Path, wanted: str, written: str) -> None:
    bases = {base_language(code.partition("@")[0]) for code in (wanted, written)}
    if len(bases - {"", "und", "ll"}) > 1:  # a template says LL
        raise InputError(
            "document-for-other-language",
            "{path} is for '{wanted}', and this run writes '{written}'.",
            path=path,
            wanted=wanted,
            written=written,
        )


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


def _translate_segments(
    path: Path, segments: Sequence[Segment], predict: Predict
) -> list[Prediction]:
    predictions: list[Prediction] = []
    with progress(Message("translating-document", "Translating {path}", path=path)) as report:
        for batch in chunks(segments, SEGMENTS_AT_ONCE):
            predictions += predict([segment.text for segment in batch])
            report(len(predictions) / len(segments))
    return predictions


def _find_least_confident(
    segments: Sequence[Segment], predictions: Sequence[Prediction]
) -> list[dict[str, Any]]:
    doubtful: list[dict[str, Any]] = [
        {"place": place, "source": text, "output": one.output, "confidence": one.confidence}
        for (text, place, _), one in zip(segments, predictions, strict=True)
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
    if summary["already_translated"]:
        counts = Message(
            "segments-already-translated",
            "{counts}, {number:,} left with the translation that they had",
            counts=counts,
            number=summary["already_translated"],
        )
    say("document-written", "Wrote {output}: {counts}.", output=output, counts=counts)


def _report_what_to_review(summary: dict[str, Any]) -> None:
    if summary["left_untranslated"]:
        warn(
            "segments-left-untranslated",
            "Left untranslated, to keep markup or formats whole: {places}.",
            places=shorten(", ".join(summary["left_untranslated"])),
        )
    if summary["least_confident"]:
        say("least-confident-heading", "The least confident, to review first:")
    for entry in summary["least_confident"]:
        say(
            "least-confident-segment",
            "  {confidence:.2f}  {place}: {source}\n        {translation}",
            confidence=entry["confidence"],
            place=entry["place"],
            source=_to_short_line(entry["source"]),
            translation=_to_short_line(entry["output"]),
        )


def _to_short_line(text: str) -> str:
    return shorten(" ".join(text.split()))
