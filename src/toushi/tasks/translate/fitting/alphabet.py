"""Find the characters that an imported model has gained a piece for, but cannot read yet."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from toushi.data.tokenizers.bpe import Tokenizer
from toushi.tasks.translate.fitting.copies import TextPair
from toushi.tasks.translate.pipeline.conventions import Conventions

MIN_TRANSLATED_USES = 2


def note_new_characters(
    conventions: Conventions, before: Tokenizer, after: Tokenizer, pairs: Iterable[TextPair]
) -> Conventions:
    """A new piece means nothing yet, so Ł is still copied, unless the pairs translate it."""
    if not conventions.has_stand_ins:
        return conventions
    new = {*conventions.unlearned_characters, *after.pieces[len(before) :]}
    translated = Counter[str]()
    copied = Counter[str]()
    for source, target in pairs:
        for character in new.intersection(source):
            (copied if character in target else translated)[character] += 1
    learned = {x for x, n in translated.items() if n >= max(MIN_TRANSLATED_USES, copied[x])}
    return replace(conventions, unlearned_characters="".join(sorted(new - learned)))
