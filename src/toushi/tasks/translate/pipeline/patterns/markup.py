"""Tags, and marks: things that stand among the words, and are no part of the grammar."""

from toushi.unicode_scripts import CJK

from .base import WORD_END, WORD_START, SpanPattern, W, as_whole_word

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
    as_whole_word(":[a-z_]{2,30}:(?!`)"),
    examples=[":smile:"],
    counter_examples=["host:port:path", ":ref:`a`"],
)
# In a user's text, it must not be taken for a slot.
RESERVED_CHARACTER = SpanPattern("mark", f"[{RESERVED}]", examples=["\ufdd0"])
TERMINAL_COLOUR = SpanPattern("mark", r"\x1b\[[0-9;]*m", examples=["⟦\x1b[1;31m⟧Error"])
# A line break, a tab or another character, as the source code of a program has it.
ESCAPE = SpanPattern(
    "mark",
    rf"\\n|\\[rt]{WORD_END}|\\u[0-9A-Fa-f]{{4}}",
    examples=[r"Done.⟦\n⟧Next", r"\t", r"Loading⟦\u2026⟧"],
    counter_examples=[r"\textbf"],
)

# The names of the HTML elements that no sentence runs into or out of.
BLOCKS = "p|div|h[1-6]|[oud]l|li|d[td]|table|t[rdh]|blockquote|pre|title|option"

# React's translations give a tag a number in place of a name.
CLOSING_TAG = SpanPattern(
    "tag", r"</(?:[A-Za-z][\w:.-]*|[0-9]+)>", examples=["</b>", "</xliff:g>", "</0>"]
)
# It has an attribute or a final slash, so it cannot be a word in angle brackets.
OPENING_TAG = SpanPattern(
    "tag",
    r"<[A-Za-z][\w:.-]*(?:\s[^<>=]{1,200}=[^<>]{1,2000}|\s?/)>|<[0-9]+ ?/>",
    examples=['<a href="x y">', "<br/>", "<x1 />", "<1/>"],
    counter_examples=["<file name>", "a < b, c = d > e"],
)
# It is a tag even if nothing closes it. Documents give their formatting as <g1>, <g2> and so on.
KNOWN_TAG = SpanPattern("tag", "<(?:br|hr|BR|g[0-9]+)>", examples=["<br>", "<g12>"])
COMMENT = SpanPattern("tag", "<!--.{0,2000}?-->", examples=["<!-- a > b -->"])
# `SpanFinder` makes this a tag if the text closes it. Otherwise it is a word, as in "cp <file>".
BRACKETED = SpanPattern(
    "bracketed", "<(?:[A-Za-z][A-Za-z0-9_:.-]*|[0-9]+)>", examples=["<b>", "<file>", "<0>"]
)

# Old Unix programs and TeX open a quotation with backticks, and close it with apostrophes.
CODE_IN_BACKTICKS = SpanPattern(
    "identifier",
    r"(?P<ticks>`{2,3})(?!`)(?:(?!``|'').){1,200}(?P=ticks)|"
    r"`[^`']{1,200}`|"
    rf"`[^`]{{1,200}}(?<!\s)`(?![^\s.,;:!?){CJK}])",  # with apostrophes, it must end a word
    examples=["`ls -l`", "``this``", "`` a`b ``", "```x = 1```", "`print('a')`"],
    counter_examples=["`this' or `that'", "`%s'/`%s'", "``this'' or ``that''"],
)
# A reference in reStructuredText, as the PO files of Sphinx have it.
ROLE = SpanPattern(
    "identifier",
    rf"{WORD_START}(?::[a-z][\w+-]{{0,30}}){{1,2}}:`[^`]{{1,200}}`",
    examples=[":func:`open`", ":py:class:`~a.B`"],
)
ENTITY = SpanPattern(
    "identifier",
    rf"&#?{W}{{2,10}};|&[A-Za-z][A-Za-z0-9_.-]{{1,80}};",
    examples=["&amp;", "&#160;", "&brandShortName;", "&syncBrand.shortName.label;"],
    counter_examples=["R&D; more"],
)
DECLARATION = SpanPattern(
    "identifier",
    r"<(?:!DOCTYPE|!doctype|\?xml) [^<>]{1,200}>",
    examples=["<!DOCTYPE html>", '<?xml version="1.0"?>'],
)

MARKS = [EMOJI, RESERVED_CHARACTER, TERMINAL_COLOUR, ESCAPE, EMOJI_NAME]
TAGS = [CLOSING_TAG, OPENING_TAG, KNOWN_TAG, COMMENT, BRACKETED]
OTHER_MARKUP = [CODE_IN_BACKTICKS, ROLE, ENTITY, DECLARATION]
