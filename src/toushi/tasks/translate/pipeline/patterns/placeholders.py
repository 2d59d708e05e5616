"""Placeholders: a program puts a value in their place."""

from .base import WORD_END, SpanPattern, W

PERCENT_SIGN = SpanPattern("placeholder", "%%", examples=["%%"])
PRINTF = SpanPattern(
    "placeholder",
    r"(?!(?<=[0-9])%[A-Za-z]{2})%"  # not a percentage that a word follows
    r"(?:[0-9]+\$|\([\w.]+\))?"  # a position, or Python's name
    r"[-+#0']{0,3}"  # flags, but not the space
    r"(?:\*(?:[0-9]+\$)?|[0-9]+)?"  # a width
    r"(?:\.(?:\*(?:[0-9]+\$)?|[0-9]*))?"  # a precision
    r"(?:<PRI\w+>|(?<=#)@\w{1,60}@|"  # the type: a macro of C, a plural of Apple's,
    r"(?:hh|ll|I32|I64|[hlLqjzt])?[diouxXeEfFgGcspn]|[A-Za-z@])",  # or a letter
    examples=[
        *("%s", "%-10.3lf", "%2$s", "%(name)s", "%.*s", "%<PRIu64>", "%I64d"),
        *("%@", "%#@files@", "%1$#@files@", "%Y"),
    ],
    counter_examples=["100% sure", "50%off"],
)
# With the prefix, it is one number.
HEXADECIMAL = SpanPattern(
    "placeholder", rf"(?:0x|U\+){PRINTF.pattern}", examples=["0x%lx", "U+%04X"]
)
# Windows and Symfony. The last percent sign must not start the next placeholder.
BETWEEN_PERCENT_SIGNS = SpanPattern(
    "placeholder",
    rf"%[A-Z_]{{2,}}%|(?<![0-9])%[A-Za-z]{W}{{1,60}}+(?!{PRINTF.pattern}|%[%0-9])%",
    examples=["%PATH%", "%count%", "%user_name%"],
    counter_examples=["%ld%s", "%lu%%", "5%to9%"],
)

# A directive of strftime. Its flags and modifiers differ from printf's.
_DATE_FIELD = r"%(?:[-_0^#:]?[A-Za-z]|[EO][A-Za-z])"
DATE_FORMAT = SpanPattern(
    "placeholder",
    rf"(?=(?:{_DATE_FIELD}[-:/.T]){{0,2}}%[-_0^#]?[HIMYymb])"  # %s:%d has two values of printf
    rf"{_DATE_FIELD}(?:[-:/.T]{_DATE_FIELD})+{WORD_END}|"
    rf"(?<![0-9])%(?:[_^:][A-Za-z]|[EO][A-Za-z]){WORD_END}",  # alone, if printf has nothing like it
    examples=["%-I:%M", "%d.%m.%Y", "%Y-%m-%dT%H:%M:%S", "%_d", "%OB", "%:z"],
    counter_examples=["%s:%d", "%d/%d"],
)
# Go's and Ruby's formats, and Git's fields. A name that has a type is Python's, and so `PRINTF`.
OTHER_FORMAT = SpanPattern(
    "placeholder",
    r"%(?:\[[0-9]+\]|<(?!PRI)\w+>)[-+#0-9.]{0,6}[A-Za-z]|"
    r"(?<![0-9])%\([A-Za-z][\w.:=-]{0,60}\)(?![-+#0-9.]{0,6}[A-Za-z])",
    examples=["%[1]s", "%<total>.2f", "%(refname:short)"],
    counter_examples=["%(name)s", "5%(net)"],
)
# Qt, KDE, batch files and Windows' messages. With a letter after it, the number is printf's width.
NUMBERED = SpanPattern(
    "placeholder",
    rf"(?<![0-9])(?!{PRINTF.pattern}(?<!%L))%L?[0-9]+(?:![\w.*#-]{{1,10}}!)?",
    examples=["%1", "%L1", "%2!d!"],
    counter_examples=["7%3", "%3d"],
)

# i18next's reference to another message, and the variables of Make and polkit.
DOLLAR_CALL = SpanPattern(
    "placeholder",
    r"\$t?\([A-Za-z_][^()]{0,200}\)",
    examples=["$t(key)", '$t(files, {"count": 2})', "$(unit)"],
    counter_examples=["$(37)"],
)
# Shells, PHP and Velocity. A browser's extension closes the name with a second dollar sign.
DOLLAR_VARIABLE = SpanPattern(
    "placeholder",
    rf"\$[A-Za-z_]{W}*(?:\.[a-z_]{W}*)*(?:\${WORD_END})?",
    examples=["⟦$HOME⟧.", "$user.name", "$URL$"],
    counter_examples=["$37"],
)
# Jinja, Django and Liquid; ERB and EJS.
TEMPLATE_STATEMENT = SpanPattern(
    "placeholder",
    r"\{%.{1,200}?%\}|<%[=-]? .{1,200}?%>|<%=.{1,200}?%>",
    examples=["{% if x %}", "<%= name %>"],
    counter_examples=["<%s> and <%d%>"],
)
# `icu.py` takes a valid message apart first. In any other text, a choice stays whole.
ICU_CHOICE = SpanPattern(
    "placeholder",
    r"\{ *\w+ *, *(?:plural|select\w*) *,(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\})*+\}",
    examples=["{n, plural, one {# file} other {# files}}"],
)
# A value of ICU, Java or .NET, with a format that may have spaces.
FORMATTED_VALUE = SpanPattern(
    "placeholder",
    r"\{ *\w+ *, *(?:number|date|time|spellout|ordinal|duration|choice) *(?:,[^{}]{1,200})?\}|"
    r"\{[0-9]*:[^{}]{1,60}\}",
    examples=["{n, number}", "{0, date, d MMM}", "{0:yyyy-MM-dd HH:mm}", "{:^10}"],
    counter_examples=["{one, two}"],
)
# Mustache, Angular, i18next and many more.
DOUBLE_BRACES = SpanPattern(
    "placeholder",
    r"\{\{\{[^{}]{1,80}\}\}\}|[$%#]?\{\{[^{}]{1,80}\}\}",
    examples=["{{ user.name }}", "${{ env.HOME }}", "{{{html}}}"],
)
# Python, .NET, Java, Ruby and shells. Without a sign before it, words with spaces are prose.
BRACES = SpanPattern(
    "placeholder",
    r"[$%#]?\{[\w.:!,#<>=+%\[\]-]{0,60}\}|[$#]\{[^{}]{1,80}\}",
    examples=["{count}", "{}", "{0:.2f}", "${HOME}", "%{name}", "${a + b}"],
    counter_examples=["{see the note}"],
)
FLUENT = SpanPattern(
    "placeholder",
    r"\{ *(?:"
    r"[$-]?[A-Za-z][\w.-]{0,80}(?:\([^{}]{0,200}\))?|"  # a variable, term, message or function,
    r'"[^"]{0,80}"'  # or a literal
    r") *\}",
    examples=[
        *("{ $name }", "{$name}", "{ -brand-short-name }", "{ menu-open.label }", '{ "{" }'),
        *('{ -brand(case: "dative") }', "{ NUMBER($n, minimumFractionDigits: 2) }"),
    ],
    counter_examples=["{ see the note }"],
)
SQUARE_BRACKETS = SpanPattern(
    "placeholder",
    r"\[\[ ?\w[\w.:-]{0,60} ?\]\]|"
    r"\[X[0-9]+X\]",  # Weblate sends this to a translator in place of a placeholder
    examples=["[[name]]", "[X2X]"],
    counter_examples=["[[option] name]", "[name]"],
)

PLACEHOLDERS = [
    PERCENT_SIGN,
    BETWEEN_PERCENT_SIGNS,
    DATE_FORMAT,
    OTHER_FORMAT,
    NUMBERED,
    PRINTF,
    HEXADECIMAL,
    DOLLAR_CALL,
    DOLLAR_VARIABLE,
    TEMPLATE_STATEMENT,
    ICU_CHOICE,
    FORMATTED_VALUE,
    DOUBLE_BRACES,
    BRACES,
    FLUENT,
    SQUARE_BRACKETS,
]
