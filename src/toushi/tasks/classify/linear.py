"""TF-IDF with a linear SVM: the baseline, and a second opinion on the training labels."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from toushi.data.sampling import sample
from toushi.tasks.classify.grams import words_of
from toushi.tasks.classify.labelled import Labelled

MAX_TEXTS = 20_000
MAX_CHARACTERS = 2_000_000
MAX_WEIGHTS = 30_000_000  # it has one for each feature and label
LONGEST_TEXT = 3000  # characters
FOLDS = 3
SURE = -0.2  # of its scores: -1 is a clear no, and 1 a clear yes

Pair = tuple[str, str]


def affordable(rows: Iterable[Labelled]) -> list[Labelled]:
    """A sample that it can learn in seconds."""
    some = [row._replace(text=row.text[:LONGEST_TEXT]) for row in sample(rows, MAX_TEXTS)]
    characters = sum(len(row.text) for row in some)
    return sample(some, len(some) * MAX_CHARACTERS // characters)


def predict(train: Sequence[Pair], texts: Iterable[str]) -> list[str]:
    vectorizer, features, labels = _vectorized(train)
    given = vectorizer.transform([text[:LONGEST_TEXT] for text in texts])
    names, scores = _scores(features, labels, given)
    return names[scores.argmax(1)].tolist()


def doubted(train: Sequence[Pair]) -> list[tuple[int, str]]:
    """The index of each doubtful text with its likelier label, the most glaring first.

    Each is judged by a model that has not seen it: one that has may know a wrong label by heart.
    """
    _, features, labels = _vectorized(train)
    folds, found = labels.argsort(kind="stable").argsort() % FOLDS, []
    for fold in range(FOLDS if len(train) >= FOLDS else 0):
        rows = np.flatnonzero(folds == fold)
        names, scores = _scores(features[folds != fold], labels[folds != fold], features[rows])
        for row, own, best in zip(rows, scores, scores.argmax(1), strict=True):
            if own[best] > SURE and names[best] != labels[row] and labels[row] in names:
                found.append((own[best] - own[names == labels[row]][0], int(row), str(names[best])))
    return [(row, better) for _, row, better in sorted(found, reverse=True)]


def _vectorized(train: Sequence[Pair]) -> tuple[Any, Any, np.ndarray]:
    """Words and their pairs, beside runs of letters."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    texts, labels = zip(*train, strict=True)
    shared = {"sublinear_tf": True, "max_features": MAX_WEIGHTS // (2 * len(set(labels)))}
    words = {"tokenizer": lambda text: words_of(text, LONGEST_TEXT), "token_pattern": None}
    vectorizer = make_union(
        TfidfVectorizer(ngram_range=(1, 2), **words, **shared),
        TfidfVectorizer(ngram_range=(4, 4), analyzer="char_wb", **shared),
    )
    return vectorizer, vectorizer.fit_transform(texts), np.array(labels)


def _scores(features: Any, labels: np.ndarray, given: Any) -> tuple[np.ndarray, np.ndarray]:
    """The labels in order, and a score for each: (given, labels)."""
    from sklearn.svm import LinearSVC

    if len(set(labels)) == 1:
        return labels[:1], np.zeros((given.shape[0], 1))
    with warnings.catch_warnings(action="ignore"):  # of many classes, or of slow convergence
        model = LinearSVC(dual=True, tol=0.1, random_state=0).fit(features, labels)
    scores = model.decision_function(given)
    return model.classes_, scores if scores.ndim == 2 else np.stack([-scores, scores], axis=1)
