"""Addresses on the internet, and paths of files."""

from .base import SPACED_LETTER, WORD_START, SpanPattern, W, as_whole_word

MAX_PATH_DEPTH = 32  # folders; without a bound, each word of a/a/a/... would search to the end

URL = SpanPattern(
    "address",
    rf"{WORD_START}(?:[A-Za-z][A-Za-z0-9+]{{1,20}}://|www\.|mailto:)(?:"
    rf"[[!-~]--[<>\"`()\[\]]]|{SPACED_LETTER}|"
    r"\([!-'*-~]*\)|\[[!-Z^-~]*\]|"  # brackets, only in pairs
    r"(?<=\w/\w{1,30}/|=)\p{Han}+"  # Chinese, only as a page's name or as a value
    r")+(?<![.,;:!?'*])",  # punctuation at the end is the sentence's
    examples=[
        "⟦https://example.org/a?b=1⟧.",
        "(⟦https://example.org/wiki/A_(b)⟧)",
        "www.example.org",
        "见⟦https://example.org/a⟧了解",
        "https://example.org/wiki/猫",
    ],
)
EMAIL = SpanPattern(
    "address",
    rf"{WORD_START}{W}[A-Za-z0-9_.+-]{{0,63}}@{W}+(?:[.-]{W}+)*",
    examples=["⟦a.b+c@example.org⟧."],
    counter_examples=["3 @ 5"],
)

# Only a path with a drive may have spaces in the names of its folders.
WINDOWS_PATH = SpanPattern(
    "identifier",
    as_whole_word(rf"[A-Z]:(?:\\[\w ()-]{{1,40}}(?=\\))+\\{W}+(?:[.-]{W}+)*"),
    examples=[r"⟦C:\Program Files (x86)\App\a.exe⟧ is missing"],
)
ROOTED_PATH = SpanPattern(
    "identifier",
    as_whole_word(rf"(?<![/<>%)])(?:~|\.\.?|[A-Z]:)?(?:[/\\]\.?{W}+(?:[.+-]{W}+)*)+/?"),
    examples=["~/.config/a.conf", "/usr/lib/", "../a", r"C:\Users", r"\frac"],
    counter_examples=["and/or", "file(s)/folder"],
)
# Its extension tells it from words with slashes between them.
RELATIVE_PATH = SpanPattern(
    "identifier",
    as_whole_word(
        rf"{W}[\w.-]{{0,60}}(?:/{W}+(?:[.-]{W}+)*){{1,{MAX_PATH_DEPTH}}}(?<=\.[a-z]{{1,5}})"
    ),
    examples=["src/main.c"],
    counter_examples=["input/output"],
)

ADDRESSES = [URL, EMAIL]
PATHS = [WINDOWS_PATH, ROOTED_PATH, RELATIVE_PATH]
