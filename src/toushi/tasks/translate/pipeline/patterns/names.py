"""Names that are the same in every language: options, identifiers, versions and acronyms."""

from .base import SPACED_LETTER, WORD_END, SpanPattern, W, as_whole_word

OPTION = SpanPattern(
    "option",
    rf"(?<!{SPACED_LETTER}|[0-9_-])"
    rf"(?:--(?:\[no-\])?{W}|-[a-z?]|-[A-Z](?![a-z]))(?:-?{W})*"  # its name
    r"(?:\[=[!-\\^-~]+\]|"  # a value that may be left out
    r"=(?:(?!</|<[gx][0-9])[[!-~]--[,;'\"`)]])*(?<![.:]))?",  # or a value, up to a tag or a mark
    examples=["-q", "-nv", "--[no-]clobber", "⟦--tries=NUMBER⟧.", "--color[=WHEN]", "⟦--a=b⟧</g1>"],
    counter_examples=["well-known", "here--I think", "-Who is it?"],
)

ISSUE_NUMBER = SpanPattern("identifier", f"#[0-9]+{WORD_END}", examples=["#123"])
# A variable of Laravel, a symbol of Ruby or a selector of CSS. After a word, a colon is a colon.
NAME_AFTER_COLON = SpanPattern(
    "identifier",
    rf"(?<![^\s(\"'“‘«>]):[A-Za-z]{W}+{WORD_END}",
    examples=[":name", "(⟦:Count⟧)", "<b>⟦:user_name⟧</b>."],
    counter_examples=["Note:read this", "Fine :D", "用户:admin", "Il dit : bonjour"],
)
# Autoconf and CMake put a value in its place.
BETWEEN_AT_SIGNS = SpanPattern("identifier", "@[A-Z][A-Z0-9_]{1,60}@", examples=["@PACKAGE@"])
# A hidden file, an extension, or a user's handle.
PREFIXED_NAME = SpanPattern(
    "identifier",
    as_whole_word(rf"(?<!\.)(?:\*?\.[a-z]|@[A-Za-z]){W}*(?:\.{W}+)*"),
    examples=[".wgetrc", "*.tar.gz", "@name"],
    counter_examples=["well...maybe"],
)
PROGRAMMING_LANGUAGE = SpanPattern(
    "identifier", as_whole_word(r"[A-Z](?:\+\+|#)"), examples=["C++", "F#"]
)
OPEN_VERSION = SpanPattern(
    "identifier", as_whole_word(r"[0-9]+(?:\.[0-9]+)*\.x"), examples=["0.85.x"]
)
NUMBER_WITH_CAPITALS = SpanPattern(
    "identifier", as_whole_word("[0-9]+[A-Z]+"), examples=["3D", "5G"], counter_examples=["5th"]
)
# With a hyphen and in quotation marks, it is most likely a command or a setting.
QUOTED_NAME = SpanPattern(
    "identifier",
    as_whole_word(r"(?<=['\"“‘`])[a-z]+(?:-[a-z0-9]+)+(?=['\"”’])"),
    examples=["'⟦apt-get⟧'"],
    counter_examples=["a well-known song", "'word'"],
)
# Each word has a capital. Only its place tells it from Anglo-Saxon.
_HEADER = "[A-Z][A-Za-z0-9]{0,30}+(?:-[A-Z][A-Za-z0-9]{0,30}+){1,6}+"
HEADER_NAME = SpanPattern(
    "identifier",
    as_whole_word(rf"(?<=['\"“‘`]){_HEADER}(?=:?['\"”’])|(?<!-){_HEADER}(?=:? (?:header|field))"),
    examples=["'⟦Content-Length⟧'", '"⟦WWW-Authenticate⟧:"', "⟦X-Forwarded-For⟧ header"],
    counter_examples=["an Anglo-Saxon word", "'Read-only'"],
)
IDENTIFIER = SpanPattern(
    "identifier",
    as_whole_word(
        r"(?=[A-Za-z0-9.]{0,60}?(?:"  # it has something that no ordinary word has:
        r"_|[a-z][A-Z]|"  # snake_case or camelCase,
        r"[A-Za-z][0-9]|[A-Z]{2}-[0-9]|"  # a digit after a letter,
        r"[A-Za-z0-9]{2}\.[a-z]|\w\.[a-z]{2}|"  # a dot inside,
        r"::|\(\)))"  # a namespace or a call
        rf"{W}++(?:(?:\.|::|->|-(?=[0-9])){W}++)*(?:\(\))?"
    ),
    examples=["max_size", "getName", "x86", "UTF-8", "v1.2", "os.path.join()", "std::vector"],
    counter_examples=["e.g. this", "the U.S. army", "Word"],
)

# `SpanFinder` gives the kind "emphasis" to an ordinary word in capitals.
CAPITALS = SpanPattern(
    "capitals",
    as_whole_word(r"\p{Lu}{2,}+s?"),
    examples=["GNU", "URLs"],
    counter_examples=["I", "Gnu"],
)

NAMES = [
    NAME_AFTER_COLON,
    BETWEEN_AT_SIGNS,
    PREFIXED_NAME,
    PROGRAMMING_LANGUAGE,
    OPEN_VERSION,
    NUMBER_WITH_CAPITALS,
    QUOTED_NAME,
    HEADER_NAME,
    IDENTIFIER,
]
