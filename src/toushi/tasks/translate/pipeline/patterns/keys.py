"""Keyboard shortcuts."""

from .base import WORD_END, WORD_START, SpanPattern

_MODIFIER = (
    "(?:CmdOrCtrl|Ctrl|Control|Cmd|Command|AltGr|Alt|Option|Opt|Shift|Meta|Super|Win|Fn|"
    "Strg|Umschalt|Maj|Mayús)"  # as German, French and Spanish keyboards name them
)
_NAMED_KEY = (
    "F[0-9]{1,2}|Enter|Return|Tab|Space|Backspace|Esc(?:ape)?|Del(?:ete)?|Ins(?:ert)?|Home|End|"
    "(?:Page ?|Pg)(?:Up|Down|Dn)|(?:Up|Down|Left|Right)(?: Arrow)?|Plus|Minus|Entf|Suppr|Supr"
)

KEYS_WITH_PLUS = SpanPattern(
    "shortcut",
    rf"{WORD_START}(?i:(?:{_MODIFIER}(?:\+| \+ )){{1,4}}"
    rf"(?:{_MODIFIER}|{_NAMED_KEY}|[a-z0-9]|[-+=/\\\[\]`←-↓]|(?<=\+)[,.;])){WORD_END}",
    examples=[
        *("⟦Ctrl+S⟧.", "Ctrl + Shift + T", "ctrl+alt+del", "CmdOrCtrl+F5", "Ctrl++", "Cmd+,"),
        *("Alt+←", "Ctrl+Page Up", "Strg+Umschalt+N", "按⟦Ctrl+C⟧复制"),
    ],
    counter_examples=["Shift+click", "command + service", "Super+"],
)
# Hyphens join ordinary words too, so fewer keys count.
KEYS_WITH_HYPHEN = SpanPattern(
    "shortcut",
    rf"{WORD_START}(?:(?:Ctrl|CTRL|Control|Cmd|Command|Alt|Shift|Strg)-){{1,4}}"
    rf"(?:F[0-9]{{1,2}}|Enter|Tab|Del(?:ete)?|Esc|[A-Z]){WORD_END}",
    examples=["Ctrl-C", "Ctrl-Alt-Del", "Shift-F1"],
    counter_examples=["Command-Line", "Alt-Right", "Shift-click"],
)
MAC_KEYS = SpanPattern(
    "shortcut",
    rf"[⌃⌥⇧⌘](?:[+ ]?[⌃⌥⇧⌘]){{0,3}}[+-]?(?:F[0-9]{{1,2}}|[A-Z0-9]){WORD_END}",
    examples=["⌘S", "⇧⌘4", "⌘+K"],
)

# Each key has markup of its own, which no word may come between.
KEYS_IN_MARKUP = SpanPattern(
    "shortcut",
    rf"(?:(?:<(?P<key>kbd|b|code|strong|g[0-9]+)>(?i:{_MODIFIER})</(?P=key)>|"
    rf"\*\*(?i:{_MODIFIER})\*\*)(?:\+| \+ )){{1,4}}"
    r"(?:<(?P<key>kbd|b|code|strong|g[0-9]+)>[^<>]{1,12}</(?P=key)>|\*\*[^*]{1,12}\*\*)",
    examples=["<kbd>Ctrl</kbd>+<kbd>S</kbd>", "<g1>Alt</g1> + <g2>F4</g2>", "**Ctrl**+**S**"],
    counter_examples=["<kbd>Ctrl</kbd>+click", "<b>a</b>+<b>b</b>"],
)

SHORTCUTS = [KEYS_WITH_PLUS, KEYS_WITH_HYPHEN, MAC_KEYS]
