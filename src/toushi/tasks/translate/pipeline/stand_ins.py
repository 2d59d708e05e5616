"""A pretrained model has no tokens for slots. It gets stand-ins, which it has learned to copy.

    Hello, {name}! %d files 😀 are new.  ─▶  Hello, X! 37 files (Y) are new.

Everything else in the pipeline works with slots, as for any model.
"""

from collections.abc import Sequence
from functools import cache

import regex

from toushi.unicode_scripts import CJK

from .slots import CLOSE, HINT, HINTS, MARK, MATCH, NUMBER, OPEN, SLOTS, TERM, TIME, YEAR
from .spans import Span

# A model translates around these as around a name, and keeps them in any script.
NAMES = ("X", "Y", "Z", "Q", *(f"{letter}{n}" for letter in "XYZQ" for n in range(1, 10)))
# These are too large for a model to write them as words.
NUMBERS = tuple(str(tens + ones) for ones in (7, 8, 3, 6, 9, 4) for tens in range(30, 100, 10))
SPELLINGS = [f"{text} ({text})" for text in NAMES + NUMBERS]  # a model needs the pieces of these
TOKENS_PER_STAND_IN = 4  # at most, besides the one that its hint is counted as
_SKIPPED_IN_A_RETRY = 4

_SLOT = regex.compile(f"(?:({TERM})[^{SLOTS}]*|([{HINTS}]))?([{SLOTS}])")
_IN_A_WORD = regex.compile(rf"[[\p{{L}}\p{{N}}{HINTS}{SLOTS}]--[{CJK}]]", regex.V1)
_IN_A_NUMBER = regex.compile(rf"[\p{{N}}{HINTS}{SLOTS}]")
_SPACED = regex.compile(rf"[^\s{CJK}]")
_AFTER_A_WORD = regex.compile(rf"(?<=[[\w{SLOTS},;:.!?)]--[{CJK}]])", regex.V1)
_COUNTS = regex.compile(r"(?i)count(?!r)|(?<![a-z])(?:n|num|number|total|amount)(?![a-z])")


class StandIns:
    """The stand-in of each slot of one source. None is in the source already, or in `avoided`."""

    def __init__(self, source: str = "", avoided: str = "", *, is_retry: bool = False) -> None:
        self.source = source
        self.texts: dict[str, str] = {}  # by slot
        self.marks: set[str] = set()  # these slots are no part of the grammar
        taken = f"{source} {avoided}"
        first = _SKIPPED_IN_A_RETRY if is_retry else 0
        names = (x for x in NAMES[first:] if not compile_stand_in(x).search(taken))
        numbers = (x for x in NUMBERS[first:] if x not in taken)
        for _, hint, slot in _SLOT.findall(source):
            if slot not in self.texts:
                text = next(numbers, "") if hint in (NUMBER, YEAR, TIME) else ""
                self.texts[slot] = text or next(names, f"QX{len(self.texts)}")
                if hint in (MARK, OPEN, CLOSE):
                    self.marks.add(slot)

    @property
    def required(self) -> list[str]:
        """The stand-ins that an output must have once. Those of a memory's match are optional."""
        own = self.source.partition(MATCH)[0]
        return [text for slot, text in self.texts.items() if slot in own]

    def insert(self, text: str) -> str:
        """Replace the slots of the source, or of a translation of it."""
        if not self.texts:
            return text

        def write_stand_in(found: regex.Match[str]) -> str:
            stand_in = self.texts.get(found[3], "")
            before, after = self._find_added_spaces(found)
            return before + (f"({stand_in})" if found[3] in self.marks else stand_in) + after

        return regex.sub("  +", " ", _SLOT.sub(write_stand_in, text))

    def restore(self, output: str) -> str:
        """Put a slot in place of each stand-in, and take away the spaces that `insert` added."""
        spaces = {x[3]: self._find_added_spaces(x) for x in _SLOT.finditer(self.source)}
        for slot, text in self.texts.items():
            pattern = compile_stand_in(text).pattern
            if slot in self.marks:
                before, after = (" ?" if space else "" for space in spaces[slot])
                pattern = f"{before}(?:[(（] ?{text} ?[)）]|{pattern}){after}"
            output = regex.sub(pattern, slot, output)
        return output

    def restore_tokens(self, tokens: Sequence[str]) -> list[str]:
        """Put a slot in place of each token that is a whole stand-in."""
        slots = {text: slot for slot, text in self.texts.items()}
        return [
            token
            if after[:1].isascii() and after[:1].isalnum()
            else slots.get(token.lstrip(), token)
            for token, after in zip(tokens, [*tokens[1:], ""], strict=False)
        ]

    def count_errors(self, output: str) -> int:
        """Return how many stand-ins the output lacks or repeats."""
        return sum(len(compile_stand_in(text).findall(output)) != 1 for text in self.required)

    def _find_added_spaces(self, found: regex.Match[str]) -> tuple[str, str]:
        """Return the spaces that keep a slot's stand-in from running into its neighbours."""
        text = found.string
        start, end = found.span()
        slot = found[3]
        joins = _IN_A_NUMBER if self.texts.get(slot, "").isdigit() else _IN_A_WORD
        before = text[max(start - 1, 0) : start]
        if found[1]:  # the space before a term has moved behind its hint
            has_space = _AFTER_A_WORD.match(text, start)
        else:
            has_space = (_SPACED if slot in self.marks else joins).match(before)
        return " " if has_space else "", " " if joins.match(text, end) else ""


NO_STAND_INS = StandIns()


@cache
def compile_stand_in(text: str) -> regex.Pattern[str]:
    """A number may have a unit right behind it, and a name may stand beside Chinese."""
    neighbour = r"\d" if text.isdigit() else r"[\p{Latin}\d]"
    return regex.compile(f"(?<!{neighbour}){text}(?!{neighbour})")


def mark_counts(masked: str, spans: Sequence[Span]) -> str:
    """Give {count} the hint of a number, or "X files" would be taken for a kind of files."""
    is_count = (span.kind == "placeholder" and _COUNTS.search(span.text) for span in spans)
    return HINT.sub(lambda hint: NUMBER if next(is_count) else hint[0], masked)
