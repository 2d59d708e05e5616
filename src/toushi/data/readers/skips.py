"""Keep count of the rows that could not be used, and why."""

from collections import Counter, defaultdict

from toushi.errors import InputError
from toushi.messages import counted, say


class Skips:
    """A few unusable rows are reported. Many mean that the file is being misread."""

    def __init__(self, source: str, noun: str = "row") -> None:
        self.source, self.noun = source, noun
        self.counts: Counter[str] = Counter()
        self.first_lines: dict[str, list[int]] = defaultdict(list)

    def add(self, line: int, reason: str) -> None:
        self.counts[reason] += 1
        if len(self.first_lines[reason]) < 5:
            self.first_lines[reason].append(line)

    def report(self, kept: int, remedy: str) -> None:
        skipped = self.counts.total()
        reasons = "; ".join(self._describe(reason) for reason in self.counts)
        summary = f"{self.source}: skipped {skipped:,} of {counted(kept + skipped, self.noun)}"
        if not kept and not skipped:
            raise InputError(f"{self.source} is empty: it holds no {self.noun}s. {remedy}")
        if not kept or skipped > max(2, (kept + skipped) / 5):
            raise InputError(f"{summary}, which is too many: {reasons}. {remedy}")
        if skipped:
            say(f"{summary}: {reasons}.")

    def _describe(self, reason: str) -> str:
        lines, count = self.first_lines[reason], self.counts[reason]
        places = ", ".join(f"line {line}" for line in lines) + (", ..." if count > 5 else "")
        return f"{count:,} {reason} ({places})"
