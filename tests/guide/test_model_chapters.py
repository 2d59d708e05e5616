"""With the same weights, the classes of chapters 1 to 8 compute what toushi's own do."""

from guide.pages import run_chapter

import toushi


def test_the_tokenizer_cuts_words_as_sentencepiece_does():
    counts = {"cat": 4, "cats": 2, "hat": 3, "has": 1}
    page = run_chapter(1)["Tokenizer"](counts, n_merges=3)
    texts = [word for word, count in counts.items() for _ in range(count)]
    own = toushi.Tokenizer.learn(texts, vocab_size=14, sentences=False)
    for word in ["cats", "hats", "chat", "that", "has"]:
        assert page.split(word) == own.labels(own.encode([word])[0])
        assert page.decode(page.encode(word)) == word
