"""Find the most similar of many texts, for a baseline that answers as that one was answered."""

from collections.abc import Sequence

import numpy as np

_MAX_CHARACTERS = 300  # characters; a text's start is enough to recognise it


def nearest_texts(queries: Sequence[str], texts: Sequence[str]) -> list[int]:
    """Return the index of each query's nearest text, by the cosine of TF-IDF n-gram vectors."""
    grams, owners = _find_ngrams(texts)
    known, starts, counts = np.unique(grams, return_index=True, return_counts=True)
    weights = np.log((1 + len(texts)) / counts) ** 2
    norms = np.sqrt(np.bincount(owners, np.repeat(weights, counts), len(texts)))
    # N-grams that most texts share decide nothing, and would take most of the time.
    is_rare = counts <= max(100, len(texts) // 20)
    nearest = []
    for query in queries:
        query_grams = _find_ngrams([query])[0]
        places = np.searchsorted(known, query_grams).clip(max=len(known) - 1)
        places = places[(known[places] == query_grams) & is_rare[places]]
        sharing = [owners[starts[place] : starts[place] + counts[place]] for place in places]
        overlap = np.bincount(
            np.concatenate([owners[:0], *sharing]),
            np.repeat(weights[places], counts[places]),
            len(texts),
        )
        nearest.append(int((overlap / norms).argmax()))
    return nearest


def _find_ngrams(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct n-grams of each text, sorted, and the index of the text of each.

    An n-gram is three bytes of UTF-8: three Latin letters, or about one Chinese character.
    """
    encoded = [f" {text[:_MAX_CHARACTERS].casefold()}  ".encode() for text in texts]
    data = np.frombuffer(b"".join(encoded), np.uint8).astype(np.int64)
    owners = np.repeat(np.arange(len(texts)), [len(text) for text in encoded])
    # One number holds three bytes and a text's index, so that one sort orders them all.
    keys = data[:-2] << 48 | data[1:-1] << 40 | data[2:] << 32 | owners[:-2]
    keys = np.sort(keys[owners[:-2] == owners[2:]])
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return keys >> 32, keys & 0xFFFFFFFF
