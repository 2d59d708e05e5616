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
MAX_TEXT_LENGTH = 3000  # characters
FOLDS = 3
MIN_RIVAL_SCORE = -0.2  # of its scores: -1 is a clear no, and 1 a clear yes

Pair = tuple[str, str]


def sample_texts(rows: Iterable[Labelled]) -> list[Labelled]:
    """Return a sample that the SVM can learn in seconds."""
    some = [row._replace(text=row.text[:MAX_TEXT_LENGTH]) for row in sample(rows, MAX_TEXTS)]
    characters = sum(len(row.text) for row in some)
    return sample(some, len(some) * MAX_CHARACTERS // characters)


def predict(train: Sequence[Pair], texts: Iterable[str]) -> list[str]:
    vectorizer, features, labels = _fit_tfidf(train)
    given = vectorizer.transform([text[:MAX_TEXT_LENGTH] for text in texts])
    names, scores = _fit_and_score(features, labels, given)
    return names[scores.argmax(1)].tolist()


def find_doubtful_labels(train: Sequence[Pair]) -> list[tuple[int, str]]:
    """Return the index of each doubtful text with its likelier label, the clearest case first.

    Each is judged by a model that has not seen it: one that has may know a wrong label by heart.
    """
    _, features, labels = _fit_tfidf(train)
    if len(train) < FOLDS:
        return []
    folds = labels.argsort(kind="stable").argsort() % FOLDS  # each gets a share of every label
    found = []
    for fold in range(FOLDS):
        rows = np.flatnonzero(folds == fold)
        others = folds != fold
        names, scores = _fit_and_score(features[others], labels[others], features[rows])
        for row, own, best in zip(rows, scores, scores.argmax(1), strict=True):
            if own[best] > MIN_RIVAL_SCORE and names[best] != labels[row] and labels[row] in names:
                margin = own[best] - own[names == labels[row]][0]
                found.append((margin, int(row), str(names[best])))
    return [(row, better) for _, row, better in sorted(found, reverse=True)]


def _fit_tfidf(train: Sequence[Pair]) -> tuple[Any, Any, np.ndarray]:
    """Return a vectorizer of words, pairs and runs of letters, its features, and the labels."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    texts, labels = zip(*train, strict=True)
    shared = {"sublinear_tf": True, "max_features": MAX_WEIGHTS // (2 * len(set(labels)))}
    words = {"tokenizer": lambda text: words_of(text, MAX_TEXT_LENGTH), "token_pattern": None}
    vectorizer = make_union(
        TfidfVectorizer(ngram_range=(1, 2), **words, **shared),
        TfidfVectorizer(ngram_range=(4, 4), analyzer="char_wb", **shared),
    )
    return vectorizer, vectorizer.fit_transform(texts), np.array(labels)


def _fit_and_score(features: Any, labels: np.ndarray, given: Any) -> tuple[np.ndarray, np.ndarray]:
    """Train an SVM. Return its labels in order, and its scores for `given`: (texts, labels)."""
    from sklearn.svm import LinearSVC

    if len(set(labels)) == 1:
        return labels[:1], np.zeros((given.shape[0], 1))
    with warnings.catch_warnings(action="ignore"):  # of many classes, or of slow convergence
        model = LinearSVC(dual=True, tol=0.1, random_state=0).fit(features, labels)
    scores = model.decision_function(given)
    return model.classes_, scores if scores.ndim == 2 else np.stack([-scores, scores], axis=1)
