import pytest

from toushi.tasks.translate.pipeline.normalise import (
    _INVISIBLE,
    _UNUSUAL,
    _VARIANTS,
    flatten,
    normalise,
)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("cafe\u0301", "café"),
        ("in\u00adstall", "install"),
        ("a\u00a0b\u202fc", "a b c"),
        ("\ufeff我\u200b们\u200d", "我们"),
        ("\u2f08", "人"),
        ("１２８元，１４：３５，３．５％", "128元，14:35，3.5%"),
        ("ﬁne I’m", "fine I'm"),
        ("ｶﾞｽ", "ガス"),
    ],
)
def test_what_changes_no_meaning_goes(text, plain):
    assert flatten(normalise(text)) == plain


@pytest.mark.parametrize("text", ["می\u200cخواهم", "क्\u200dष", "👨‍👩‍👧", "x² ½ ™，？", "‘a’"])
def test_what_has_a_meaning_stays(text):
    assert flatten(normalise(text)) == text


def test_the_shortcut_passes_over_nothing_that_would_change():
    usual = _UNUSUAL.sub("", "".join(map(chr, range(0x20000))))
    assert not _INVISIBLE.search(usual)
    assert not _VARIANTS.search(usual)
