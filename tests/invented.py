"""Two synthetic languages with many rare words. Adjectives follow their nouns in the target."""

import random
from string import ascii_lowercase


def make_words(count, seed, letters=ascii_lowercase):
    generator = random.Random(seed)
    words = ("".join(generator.choices(letters, k=generator.randint(5, 7))) for _ in range(count))
    return list(dict.fromkeys(words))


WORDS = dict(
    zip(make_words(900, 0, "abcdefghijklm"), make_words(900, 1, "nopqrstuvwxyz"), strict=False)
)
COMMON = list(WORDS)[:800]  # the others are in no pair
UNSEEN = list(WORDS)[800:]


def make_pair(adjective, noun, verb):
    return (
        f"the {adjective} {noun} will {verb}.",
        f"lo {WORDS[noun]} {WORDS[adjective]} {WORDS[verb]}.",
    )


def invented_pairs(count, seed=0):
    generator = random.Random(seed)
    weights = [1 / rank**0.7 for rank in range(1, len(COMMON) + 1)]
    triples = (generator.choices(COMMON, weights, k=3) for _ in range(2 * count))
    return [make_pair(*words) for words in triples if len(set(words)) == 3][:count]
