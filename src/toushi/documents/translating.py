"""From one file to another, with a summary of what to look at first."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from toushi.console import shorten
from toushi.data.languages import base_language
from toushi.data.sampling import chunks
from toushi.documents import FORMATS, format_of, open_document
from toushi.errors import InputError
from toushi.messages import counted, say
from toushi.models.outputs import Prediction, notice_summaries
from toushi.progress import progress
from toushi.runs.outputs import check_output, output_file

SEGMENTS_AT_ONCE = 200
LEAST_CONFIDENT = 5


def translate_document(
    path: Path,
    output: Path,
    predict: Callable[[list[str]], Iterable[Prediction]],
    language: str,
    other_inputs: Iterable[Path],
    encoding: str | None = None,
) -> dict[str, Any]:
    document, format = open_document(path, encoding), str(format_of(path))
    bases = {base_language(code.partition("@")[0]) for code in (document.language, language)}
    if len(bases - {"", "und", "ll"}) > 1:  # a template says LL
        raise InputError(f"{path} is for '{document.language}', and this run writes '{language}'.")
    endings = (path.suffix.lower(),) if format == "subtitles" else FORMATS[format]
    if format_of(output) and output.suffix.lower() not in endings:
        raise InputError(
            f"{output}: a translation has its source's format. End the name with {endings[0]}."
        )
    check_output(output, f"a {endings[0]} file", [path, *other_inputs], endings)

    def predictions() -> Iterator[Prediction]:
        with progress(f"Translating {path}") as report:
            predict([])  # a fault in the options shows even if there is nothing to translate
            for number, some in enumerate(chunks(document.segments, SEGMENTS_AT_ONCE), 1):
                yield from predict([segment.text for segment in some])
                report(min(number * SEGMENTS_AT_ONCE / len(document.segments), 1))

    found = [*predictions()]
    rendering = document.render([prediction.output for prediction in found], language)
    with output_file(output) as file:
        file.write(rendering.content)

    reviewed = [
        {
            "place": place,
            "source": text,
            "output": one.output,
            "confidence": one.confidence,
        }
        for (text, place), one in zip(document.segments, found, strict=True)
    ]
    doubtful = sorted((x for x in reviewed if x["confidence"] < 1), key=lambda x: x["confidence"])
    summary = {
        "segments": len(found),
        "from_memory": sum(bool(one.match and one.match["exact"]) for one in found),
        "already_translated": document.already_translated,
        "left_untranslated": rendering.refused,
        "least_confident": doubtful[:LEAST_CONFIDENT],
    }
    _report(
        summary, output, notice_summaries((x.place for x in document.segments), found, "segment")
    )
    return summary


def _report(summary: dict[str, Any], output: Path, notices: list[str]) -> None:
    counts = [counted(summary["segments"], "segment") + " translated"]
    if summary["from_memory"]:
        counts.append(f"{summary['from_memory']:,} of them from the memory")
    if summary["already_translated"]:
        counts.append(f"{summary['already_translated']:,} left with the translation that they had")
    for line in (f"Wrote {output}: {', '.join(counts)}.", *notices):
        say(line)
    if places := summary["left_untranslated"]:
        say(f"Left untranslated, to keep markup or formats whole: {shorten(', '.join(places))}.")
    if summary["least_confident"]:
        say("The least confident, to review first:")
    for entry in summary["least_confident"]:
        source, translation = (
            shorten(" ".join(entry[key].split())) for key in ("source", "output")
        )
        say(f"  {entry['confidence']:.2f}  {entry['place']}: {source}\n        {translation}")
