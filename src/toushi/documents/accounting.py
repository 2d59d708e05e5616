"""Account for every word: read a translated file again, and compare it with its source.

The formats try to keep their structure and to reach all text. This checks that they did, with
each format's plain reader, and without knowing any format.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from toushi.console import shorten
from toushi.data.places import list_first
from toushi.documents.base import Document, Rendering
from toushi.documents.places import describe_place
from toushi.documents.survey import (
    MISSED,
    TAG,
    LeftText,
    SourceBlock,
    align_blocks,
    list_texts,
    sort_letters,
    survey_document,
)
from toushi.messages import Message, counted, muted, say, warn

# One translation can spoil all that follows it, as an open code fence does. So the first retries
# suspect only the start of a damaged stretch. Each renders the whole file, so they must be few.
CAREFUL_RETRIES = 3
MAX_RETRIES = 6
MAX_SECOND_CHANCES = 6

REFUSED = Message("left-refused", "its translation would break the markup or the format")
EMPTY = Message("left-empty", "its translation is empty")
CHANGED = Message("structure-changed", "the formatting here is no longer the source's")
UNSEEN = Message("translation-unseen", "the document does not show all of this translation")


class Account(NamedTuple):
    rendering: Rendering  # with the refusals and the notices of the accounting too
    left: list[LeftText]
    damaged: list[str]  # places that differ from the source, and could not be mended


class _Attempt(NamedTuple):
    rendering: Rendering
    suspects: list[list[int]]  # for each broken stretch, the segments that may have broken it
    notices: list[tuple[str, Message]]
    damaged: list[str]


def render_and_account(
    document: Document,
    translations: Sequence[str],
    language: str = "",
    from_memory: Container[int] = (),
) -> Account:
    """Render as `Document.render` does. A translation that breaks the file keeps its source."""
    blocks, left = survey_document(document, language)
    segments = document.segments
    empty = {
        index
        for index, (segment, text) in enumerate(zip(segments, translations, strict=True))
        if _is_blank(text) and not _is_blank(segment.text)
    }

    def render_without(withheld: set[int]) -> _Attempt:
        kept = withheld | empty
        texts = [segments[n].text if n in kept else text for n, text in enumerate(translations)]
        matches = {n for n in range(len(texts)) if n in from_memory and n not in kept}
        with muted() if withheld else nullcontext():
            rendering = document.render(texts, language, matches)
        return _compare_blocks(document, blocks, texts, rendering)

    attempt, withheld = _withhold_culprits(render_without)
    refused = {*attempt.rendering.refused}
    kept = [
        LeftText(segment.place, _remove_tags(segment.text), EMPTY if n in empty else REFUSED)
        for n, segment in enumerate(segments)
        if n in empty or n in withheld or segment.place in refused
    ]
    notices = [*attempt.rendering.notices, *attempt.notices]
    rendering = Rendering(attempt.rendering.content, [entry.place for entry in kept], notices)
    left = [entry._replace(place=describe_place(entry.place)) for entry in left + kept]
    return Account(rendering, left, [*map(describe_place, attempt.damaged)])


def report_account(account: Account) -> None:
    """Say what is still in the source language: one line for each reason."""
    by_reason = defaultdict(list)
    for entry in account.left:
        by_reason[entry.reason].append(entry)
    for reason, entries in by_reason.items():
        places = [*dict.fromkeys(entry.place for entry in entries)]
        message = Message(
            "left-in-source",
            'Not translated in {count} ({reason}): {places}. The first is "{text}".',
            count=counted(len(places), "place"),
            reason=reason,
            places=list_first(places),
            text=shorten(entries[0].text, 40),
        )
        (warn if reason in (MISSED, REFUSED, EMPTY) else say)(message)
    if account.damaged:
        warn(
            "structure-damaged",
            "The structure is no longer the source's. Check it at: {places}.",
            places=list_first(account.damaged),
        )


def _withhold_culprits(render_without: Callable[[set[int]], _Attempt]) -> tuple[_Attempt, set[int]]:
    """Withhold suspects until the file is whole, and then take back those that prove harmless."""
    withheld: set[int] = set()
    attempt = render_without(withheld)
    for retry in range(MAX_RETRIES):
        if not attempt.suspects:
            break
        for suspects in attempt.suspects:
            withheld.update(suspects[:2] if retry < CAREFUL_RETRIES else suspects)
        attempt = render_without(withheld)
    for index in sorted(withheld)[:MAX_SECOND_CHANCES]:
        if len(withheld) > 1 and not (trial := render_without(withheld - {index})).suspects:
            attempt = trial
            withheld.remove(index)
    return attempt, withheld


def _compare_blocks(
    document: Document, blocks: list[SourceBlock], texts: list[str], rendering: Rendering
) -> _Attempt:
    """Read a rendering of `texts`. Each block must have its structure and its translations."""
    segments = document.segments
    refused = {*rendering.refused}
    texts = [
        x.text if x.place in refused else text for x, text in zip(segments, texts, strict=True)
    ]
    letters = [sort_letters([TAG.sub("", text)]) for text in texts]
    expected = [sort_letters([x.other_letters, *(letters[n] for n in x.segments)]) for x in blocks]
    found, structures = [], []
    for block in document.read_blocks(rendering.content):
        found.append(sort_letters(list_texts(block)))
        structures.append(block.structure)

    def find_translated(start: int, stop: int) -> list[int]:
        indexes = (n for block in blocks[max(start, 0) : stop] for n in block.segments)
        return [n for n in indexes if texts[n] != segments[n].text]

    attempt = _Attempt(rendering, [], [], [])
    for ours, theirs in align_blocks(expected, found):
        if len(ours) != len(theirs):
            # Blocks may have been swallowed by the one before them, or added by a neighbour.
            start = ours.start - (len(theirs) < len(ours))
            suspects = find_translated(start, ours.stop)
            suspects = suspects or find_translated(ours.start - 1, ours.stop + 1)
            attempt.suspects.extend([suspects] if suspects else [])
            attempt.damaged.extend(
                block.place for block in blocks[max(ours.start - 1, 0) : ours.start + 1][-1:]
            )
            continue
        for index, other in zip(ours, theirs, strict=True):
            source, translated = blocks[index], find_translated(index, index + 1)
            if found[other] != expected[index]:
                shown = Counter(found[other])
                unseen = [n for n in translated if Counter(letters[n]) - shown]
                attempt.notices.extend((segments[n].place, UNSEEN) for n in unseen)
                if found[other] == source.letters:  # they were not written at all
                    attempt.suspects.extend([n] for n in unseen)
            if structures[other] != source.structure:
                attempt.notices.extend((segments[n].place, CHANGED) for n in translated)
                attempt.damaged.extend([] if translated else [source.place])
    return attempt


def _remove_tags(text: str) -> str:
    return " ".join(TAG.sub(lambda tag: " " if tag[0][1] == "x" else "", text).split())


def _is_blank(text: str) -> bool:
    return not TAG.sub("", text).strip()
