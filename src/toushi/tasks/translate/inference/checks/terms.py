"""An output has the glossary's translation of each term, and whatever `--keep` has matched."""

from collections import Counter
from collections.abc import Iterator, Sequence

from toushi.messages import Message
from toushi.tasks.translate.inference.checks.faults import HIDDEN, Fault, Repair, note_lost
from toushi.tasks.translate.inference.glossary import find_unused_terms
from toushi.tasks.translate.pipeline.slots import replace_places
from toushi.tasks.translate.pipeline.spans import Span


def check_terms(terms: Sequence[Span], output: str) -> Iterator[Fault]:
    for term in find_unused_terms([span for span in terms if span.kind == "term"], output):
        message = Message(
            "term-unused",
            "the output lacks '{translation}', the glossary's translation of '{term}'",
            translation=term.text,
            term=term.original,
        )
        yield Fault(message, Repair(term.start, term.end, term.text))
    for text, count in Counter(span.text for span in terms if span.kind != "term").items():
        if output.count(text) < count:
            yield Fault(note_lost(text))


def hide_terms(terms: Sequence[Span], source: str, output: str) -> tuple[str, str]:
    """Cover the terms in both texts. What is left of the source keeps its place."""
    covers = [(term.start, term.end, HIDDEN * (term.end - term.start)) for term in terms]
    for text in sorted((term.text for term in terms), key=len, reverse=True):
        output = output.replace(text, HIDDEN, 1)
    return replace_places(source, covers), output
