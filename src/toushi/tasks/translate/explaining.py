"""One translation, as the inspector shows it."""

from collections.abc import Sequence

from toushi.console import printable, shorten
from toushi.data.sequences import pad
from toushi.errors import InputError
from toushi.models.outputs import device_of
from toushi.tasks.explanation import MAX_POSITIONS, Explanation, capped, steps_of
from toushi.tasks.translate.pipeline.slots import HINT_NAMES, MATCH, SLOTS
from toushi.tasks.translate.translator import Translator


def explained(translator: Translator, text: str) -> Explanation:
    """The model reads one segment at a time, so one is shown: the first."""
    model, vocabulary, (line,) = translator.model, translator.vocabulary, translator.lines([text])
    if not line.searched:
        raise InputError(
            "The model never sees this input: it is copied, or in the memory. Try --raw."
        )
    segment, best = line.parts.segments[0], line.searched[0].found[0]
    names = {hint: f"⟨{name}⟩" for hint, name in (HINT_NAMES | {MATCH: "match"}).items()}
    names |= {slot: f"⟨slot {number}⟩" for number, slot in enumerate(SLOTS, 1)}
    texts = (printable(shorten(span.text, 40)) for span in segment.spans)
    names |= dict(zip(SLOTS, texts, strict=False))

    def named(labels: Sequence[str]) -> list[str]:
        return [names.get(label, label) for label in labels]

    def name_of(number: int) -> str:
        return named([vocabulary.label(number)])[0]

    limit = min(translator.max_length, MAX_POSITIONS)
    (whole,) = vocabulary.tokenizer.encode([line.given[0][:10_000]])
    end = vocabulary.tokenizer.end
    ids, written = [*whole[: limit - 1], end], [*best.tokens, end] if best.ended else best.tokens
    given = [vocabulary.tokenizer.start, *written[:limit]][:-1]
    inputs = tuple(pad([side]).to(device_of(model)) for side in (ids, given))
    count = len(line.searched)
    others = [f"The model reads {count:,} sentences or parts one by one. This is the first."]
    return Explanation(
        inputs,
        translator.output(line),
        {
            "encoder": named(vocabulary.tokenizer.labels(ids)),
            "decoder": named(vocabulary.labels(given)),
        },
        steps_of(model(*inputs)[0], written[:limit], name_of),
        (others if count > 1 else [])
        + capped(len(whole) + 1, limit, "input tokens")
        + capped(len(written), limit, "output tokens"),
        name_of=name_of,
    )
