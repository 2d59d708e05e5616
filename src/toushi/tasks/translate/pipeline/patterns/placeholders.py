"""Placeholders: a program puts a value in their place."""

from .base import SpanPattern

PERCENT_SIGN = SpanPattern("placeholder", "%%", examples=["%%"])
WINDOWS_VARIABLE = SpanPattern("placeholder", "%[A-Z_]{2,}%", examples=["%PATH%"])
PRINTF = SpanPattern(
    "placeholder",
    r"(?!(?<=[0-9])%[A-Za-z]{2})%"  # not a percentage that a word follows
    r"(?:[0-9]+\$|\([\w.]+\))?"  # a position, or Python's name
    r"[-+#0']{0,3}"  # flags, but not the space
    r"(?:\*(?:[0-9]+\$)?|[0-9]+)?"  # a width
    r"(?:\.(?:\*(?:[0-9]+\$)?|[0-9]*))?"  # a precision
    r"(?:<PRI\w+>|(?:hh|ll|[hlLqjzt])?[diouxXeEfFgGcspn]|[A-Za-z@])",  # a type
    examples=["%s", "%-10.3lf", "%2$s", "%(name)s", "%.*s", "%<PRIu64>", "%@", "%Y"],
    counter_examples=["100% sure", "50%off"],
)
# Qt, KDE and batch files.
NUMBERED = SpanPattern(
    "placeholder", "(?<![0-9])%[0-9]+", examples=["%1"], counter_examples=["7%3"]
)
SHELL_VARIABLE = SpanPattern(
    "placeholder", r"\$[A-Za-z_][A-Za-z0-9_]*", examples=["$HOME"], counter_examples=["$37"]
)
# Jinja, Django and Liquid.
TEMPLATE_STATEMENT = SpanPattern("placeholder", r"\{%.{1,200}?%\}", examples=["{% if x %}"])
ICU_CHOICE = SpanPattern(
    "placeholder",
    r"\{\w+, *(?:plural|select\w*),(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*+\}",
    examples=["{n, plural, one {# file} other {# files}}"],
)
# Mustache, Angular, i18next and many more.
DOUBLE_BRACES = SpanPattern(
    "placeholder", r"[$%#]?\{\{[^{}]{1,80}\}\}", examples=["{{ user.name }}", "${{ env.HOME }}"]
)
# Python, .NET, Java, Ruby and shells. Words with spaces between them are prose.
BRACES = SpanPattern(
    "placeholder",
    r"[$%#]?\{[\w.:!,#<>=+%\[\]-]{0,60}\}",
    examples=["{count}", "{}", "{0:.2f}", "${HOME}", "%{name}"],
    counter_examples=["{see the note}"],
)

PLACEHOLDERS = [
    PERCENT_SIGN,
    WINDOWS_VARIABLE,
    PRINTF,
    NUMBERED,
    SHELL_VARIABLE,
    TEMPLATE_STATEMENT,
    ICU_CHOICE,
    DOUBLE_BRACES,
    BRACES,
]
