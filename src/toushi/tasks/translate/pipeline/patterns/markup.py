"""Tags, and marks: things that stand among the words, and are no part of the grammar."""

from .base import WORD_END, SpanPattern, W, as_whole_word

RESERVED = r"\ufdd0-\ufdef"  # Unicode keeps these for a program's own use: here, the slots

# \X is all that is drawn as one character: with its skin tone, or the second half of a flag.
EMOJI = SpanPattern(
    "mark",
    r"(?:(?=\p{Extended_Pictographic}|\p{Regional_Indicator}|.\ufe0f?\u20e3)\X)+",
    examples=["😀", "😀👍🏽", "👨‍👩‍👧", "🇨🇳", "1️⃣"],
    counter_examples=["1", "#"],
)
EMOJI_NAME = SpanPattern(
    "mark",
    as_whole_word(":[a-z_]{2,30}:"),
    examples=[":smile:"],
    counter_examples=["host:port:path"],
)
# In a user's text, it must not be taken for a slot.
RESERVED_CHARACTER = SpanPattern("mark", f"[{RESERVED}]", examples=["\ufdd0"])
TERMINAL_COLOUR = SpanPattern("mark", r"\x1b\[[0-9;]*m", examples=["⟦\x1b[1;31m⟧Error"])
# A backslash and a letter, as the source code of a program has a line break or a tab.
ESCAPE = SpanPattern(
    "mark",
    rf"\\n|\\[rt]{WORD_END}",
    examples=[r"Done.⟦\n⟧Next", r"\t"],
    counter_examples=[r"\textbf"],
)

CLOSING_TAG = SpanPattern("tag", r"</[A-Za-z][\w:.-]*>", examples=["</b>", "</xliff:g>"])
# It has an attribute or a final slash, so it cannot be a word in angle brackets.
OPENING_TAG = SpanPattern(
    "tag",
    r"<[A-Za-z][\w:.-]*(?:\s[^<>=]{1,200}=[^<>]{1,2000}|\s?/)>",
    examples=['<a href="x y">', "<br/>", "<x1 />"],
    counter_examples=["<file name>", "a < b, c = d > e"],
)
# It is a tag even if nothing closes it. Documents give their formatting as <g1>, <g2> and so on.
KNOWN_TAG = SpanPattern("tag", "<(?:br|hr|BR|g[0-9]+)>", examples=["<br>", "<g12>"])
COMMENT = SpanPattern("tag", "<!--.{0,2000}?-->", examples=["<!-- a > b -->"])
# `SpanFinder` makes this a tag if the text closes it. Otherwise it is a word, as in "cp <file>".
BRACKETED = SpanPattern("bracketed", "<[A-Za-z][A-Za-z0-9_:.-]*>", examples=["<b>", "<file>"])

CODE_IN_BACKTICKS = SpanPattern(
    "identifier",
    "`[^`']{1,200}`",
    examples=["`ls -l`"],
    counter_examples=["`this' or `that'"],  # the quotation marks of old Unix programs
)
ENTITY = SpanPattern(
    "identifier", rf"&#?{W}{{2,10}};", examples=["&amp;", "&#160;"], counter_examples=["R&D; more"]
)

MARKS = [EMOJI, RESERVED_CHARACTER, TERMINAL_COLOUR, ESCAPE, EMOJI_NAME]
TAGS = [CLOSING_TAG, OPENING_TAG, KNOWN_TAG, COMMENT, BRACKETED]
OTHER_MARKUP = [CODE_IN_BACKTICKS, ENTITY]
