"""Score predicted tags, and find the baseline's: the tag that each word had most often."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from toushi.models.outputs import Outcome, Outcomes, Scores
from toushi.tasks.tag.conll import Sentence
from toushi.tasks.tag.spans import find_spans, span_scores, with_explicit_starts

WORDS_FOR_THE_BASELINE = 200_000


@dataclass
class CommonestTags:
    words: dict[str, str]
    otherwise: str


def score_tags(data: Iterable[Sentence], predicted: list[list[str]], *, spans: bool) -> Scores:
    gold = [sentence.tags for sentence in data]
    if spans:
        predicted = [*map(with_explicit_starts, predicted)]
    right = np.concatenate(gold) == np.concatenate(predicted)
    accuracy = {"accuracy": float(right.mean())}
    if not spans:
        return Scores(len(right), accuracy)
    overall, by_type = span_scores(gold, predicted)
    return Scores(len(right), overall | accuracy, {"by_type": by_type})


def score_each_sentence(
    data: Iterable[Sentence], predicted: list[list[str]], *, spans: bool
) -> Outcomes:
    examples = {}
    for number, ((words, gold), tags) in enumerate(zip(data, predicted, strict=True)):
        right = sum(map(str.__eq__, gold, tags))
        count = len(gold)
        if spans:
            truth = find_spans(gold)
            guess = find_spans(with_explicit_starts(tags))
            right = 2 * len(truth & guess)
            count = len(truth) + len(guess)
        score = right / count if count else 1.0
        examples[number] = Outcome(
            " ".join(words), " ".join(gold), " ".join(tags), score, (right, count)
        )
    return Outcomes("f1" if spans else "accuracy", examples)


def find_commonest_tags(train: Iterable[Sentence]) -> CommonestTags:
    by_word: dict[str, Counter[str]] = defaultdict(Counter)
    for sentence in train:
        for word, tag in zip(*sentence, strict=True):
            by_word[word][tag] += 1
    common = sorted(by_word, key=lambda word: -by_word[word].total())[:WORDS_FOR_THE_BASELINE]
    return CommonestTags(
        words={word: by_word[word].most_common(1)[0][0] for word in common},
        otherwise=Counter(tag for one in train for tag in one.tags).most_common(1)[0][0],
    )
