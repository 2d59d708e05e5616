"""Translate a sentence without its paired markup, and put each pair back around the right words.

A tag in the middle of a sentence confuses the model, so it never sees one.

    pairs.py      我喜欢<b>猫</b>。 ─▶ 我喜欢猫。, which is translated as "I like cats."
    attention.py  which source tokens the model looked at for each token that it wrote
    alignment.py  from that and the lexicon: "cats" translates 猫
    placing.py    I like <b>cats</b>.
    restorer.py   all of that, for a translator
"""
