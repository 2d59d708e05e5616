"""Read a sentence of any length in overlapping windows, to tag it or to explain its tags."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from toushi.console import shorten
from toushi.data.batching import group_by_length
from toushi.messages import Message
from toushi.models.outputs import device_of
from toushi.tasks.explanation import (
    MAX_POSITIONS,
    Explanation,
    make_steps,
    note_hidden,
    take_passes,
)
from toushi.tasks.tag.encoding import WordTokenizer
from toushi.tasks.tag.model import Model

WORDS = Message("tagged-words", "words")


class Window(NamedTuple):
    """A part of a sentence, which the model reads at once."""

    seen: slice  # the words that the model reads
    kept: slice  # those in their middle, whose tags count

    @property
    def kept_among_seen(self) -> slice:
        return slice(self.kept.start - self.seen.start, self.kept.stop - self.seen.start)


def slide_windows(words: int, limit: int) -> Iterator[Window]:
    """Yield windows of `limit` words that overlap by half. Each word is kept in exactly one."""
    step = limit if words <= limit else max(limit // 2, 1)
    for first in range(0, words, step):
        start = max(min(first - (limit - step) // 2, words - limit), 0)
        yield Window(slice(start, start + limit), slice(first, min(first + step, words)))


def compute_vectors(
    model: Model, tokenizer: WordTokenizer, sentences: list[list[str]], limit: int
) -> list[Tensor]:
    """Return (words, width) for each sentence, however long it is."""
    device = device_of(model)
    vectors = [torch.empty(len(words), model.width, device=device) for words in sentences]
    windows = [
        (number, window)
        for number, words in enumerate(sentences)
        for window in slide_windows(len(words), limit)
    ]
    if not windows:
        return vectors
    encoded = [tokenizer.encode_words(sentences[n][window.seen]) for n, window in windows]
    lengths = np.array([len(ids) for ids, _ in encoded])
    for rows in group_by_length(lengths, batch_tokens=4096):
        ids = [torch.from_numpy(encoded[row][0]) for row in rows]
        batch = pad_sequence(ids, batch_first=True).long().to(device)
        for row, x in zip(rows, model.encode(batch), strict=True):
            number, window = windows[row]
            _, firsts = encoded[row]
            vectors[number][window.kept] = x[firsts[window.kept_among_seen]]
    return vectors


def explain_tags(
    model: Model,
    tokenizer: WordTokenizer,
    known_tags: Sequence[str],
    words: list[str],
    tags: list[str],
    limit: int,
) -> Explanation:
    """Explain the `tags` that the words got. A model without a head has none."""
    windows = list(slide_windows(len(words), limit))
    passes = take_passes(
        _explain_window(model, tokenizer, known_tags, words, tags, one) for one in windows
    )
    shown = sum(
        min(kept.stop, seen.start + MAX_POSITIONS) - kept.start
        for seen, kept in windows[: len(passes)]
        if kept.start < seen.start + MAX_POSITIONS
    )
    notices = note_hidden(len(words), shown, WORDS)
    return replace(passes[0], output=" ".join(tags), notices=notices, passes=passes)


def _explain_window(
    model: Model,
    tokenizer: WordTokenizer,
    known_tags: Sequence[str],
    words: list[str],
    tags: list[str],
    window: Window,
) -> Explanation:
    seen, kept = window
    read = words[seen][:MAX_POSITIONS]
    ids, firsts = tokenizer.encode_words(read)
    inputs = torch.from_numpy(ids).long()[None].to(device_of(model))
    name_of = known_tags.__getitem__
    steps = []
    if tags:
        chosen = [known_tags.index(tag) for tag in tags[seen][: len(read)]]
        found = make_steps(model(inputs)[0, firsts], chosen, name_of)
        places = zip(found, firsts.tolist(), read, strict=True)
        steps = [step._replace(position=n, about=word) for step, n, word in places]
        steps = steps[window.kept_among_seen]
    labels = {"encoder": tokenizer.labels(read)}
    title = f"{kept.start + 1}–{kept.stop}: {shorten(' '.join(words[kept]), 60)}"
    output = " ".join(tags[kept])
    return Explanation((inputs,), output, labels, steps, name_of=name_of, title=title)
