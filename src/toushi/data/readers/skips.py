"""Keep count of the rows that could not be used, and why."""

from collections import Counter, defaultdict

from toushi.data.places import name_line
from toushi.data.readers.rows import Row
from toushi.errors import InputError
from toushi.messages import Message, counted, join_clauses, listed, warn

_LINES_SHOWN = 5  # for each reason
# A formula leaves these where it fails. A source that is one may be a spreadsheet's own message.
_CELL_ERRORS = {"#N/A", "#VALUE!", "#REF!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}


class Skips:
    """A few unusable rows are reported. Many mean that the file is being misread."""

    def __init__(self, source: str, noun: str = "row") -> None:
        self.source = source
        self.noun = noun
        self.counts: Counter[str] = Counter()
        self.first_lines: dict[str, list[int]] = defaultdict(list)

    def add(self, line: int, reason: str) -> None:
        self.counts[reason] += 1
        if len(self.first_lines[reason]) < _LINES_SHOWN:
            self.first_lines[reason].append(line)

    def report(self, kept: int, remedy: str) -> None:
        """Warn of the skipped rows, or raise if they are too many or none was kept."""
        skipped = self.counts.total()
        total = kept + skipped
        if not total:
            raise InputError(
                "no-rows-at-all",
                "{source} is empty, or has only a header. {remedy}",
                source=self.source,
                remedy=remedy,
            )
        if not skipped:
            return
        if not kept or skipped > max(2, total / 5):
            raise InputError(
                "too-many-rows-skipped",
                "{source}: skipped {skipped:,} of {total}, which is too many: {reasons}. {remedy}",
                source=self.source,
                skipped=skipped,
                total=counted(total, self.noun),
                reasons=self._list_reasons(),
                remedy=remedy,
            )
        warn(
            "rows-skipped",
            "{source}: skipped {skipped:,} of {total}: {reasons}.",
            source=self.source,
            skipped=skipped,
            total=counted(total, self.noun),
            reasons=self._list_reasons(),
        )

    def _list_reasons(self) -> Message:
        return join_clauses(map(self._describe, self.counts))

    def _describe(self, reason: str) -> Message:
        count = self.counts[reason]
        places: list[str] = [*map(name_line, self.first_lines[reason])]
        if count > _LINES_SHOWN:
            places.append("...")
        return Message(
            "skip-reason",
            "{count:,} {reason} ({places})",
            count=count,
            reason=reason,
            places=listed(places),
        )


def is_usable(row: Row, skips: Skips, longest: int) -> bool:
    """Tell whether each cell is filled, short enough and no error. If not, note the row in `skips`.

    Length is judged before tokenising, which takes many times a text's size in memory.
    """
    if not all(row.cells):
        skips.add(row.line, Message("skip-blank-side", "with a blank side"))
    elif max(map(len, row.cells)) > longest:
        skips.add(
            row.line, Message("skip-long-cell", "longer than {limit:,} characters", limit=longest)
        )
    elif not _CELL_ERRORS.isdisjoint(row.cells) and row.cells[0] not in _CELL_ERRORS:
        skips.add(row.line, Message("skip-error-cell", "with a spreadsheet's error, such as #N/A"))
    else:
        return True
    return False
