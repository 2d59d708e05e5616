"""Put grades into words: one student's with their hints, and a class's as a table."""

from textwrap import indent

from toushi.exercises.grades import PIECES, Grades
from toushi.messages import Message, in_language

STATUSES = {
    "passed": Message("homework-passed", "passed"),
    "failed": Message("homework-failed", "failed"),
    "missing": Message("homework-missing", "missing"),
}
MARKS = {"passed": "ok", "failed": "X", "missing": "-"}
FILE = Message("homework-column-file", "file")
SCORE = Message("homework-column-score", "passed of {total}", total=len(PIECES))
NOTES = Message("homework-column-notes", "notes")


def format_grades(grades: Grades) -> str:
    """Return a line for each piece, with a hint under each that failed and the next to write."""
    lines = []
    unwritten = [name for name, grade in grades.pieces.items() if grade.status == "missing"]
    for number, (name, grade) in enumerate(grades.pieces.items(), 1):
        lines.append(f"{number:>2}. {name:<21}{in_language(STATUSES[grade.status])}")
        needs_hint = grade.status == "failed" or name in unwritten[:1]
        if needs_hint and grade.hint != grades.notice:
            lines += [indent(in_language(grade.hint), " " * 6), ""]
    total = Message(
        "homework-total",
        "{passed} of {total} pieces pass.",
        passed=grades.count_passed(),
        total=len(PIECES),
    )
    notice = in_language(grades.notice)
    return "\n\n".join(filter(None, ["\n".join(lines).rstrip(), notice, in_language(total)]))


def list_marks(grades: Grades) -> dict[str, object]:
    """Return a narrow row for the terminal, with each piece under its number."""
    marks = {str(n): MARKS[grade.status] for n, grade in enumerate(grades.pieces.values(), 1)}
    return {in_language(SCORE): grades.count_passed(), **marks}


def format_legend(by_file: dict[str, Grades]) -> str:
    """Return what stands under the terminal's table: its columns' names, and the notices."""
    pieces = ", ".join(f"{number} {name}" for number, name in enumerate(PIECES, 1))
    key = Message(
        "homework-legend",
        "ok: passed. X: failed. -: missing. For one file's hints, run: toushi check FILE",
    )
    notices = [_first_line(grades.notice) for grades in by_file.values() if grades.notice]
    return "\n".join([pieces, in_language(key), "", *notices]).rstrip()


def list_rows(by_file: dict[str, Grades]) -> list[list[str]]:
    """Return the table to save: a header, and then a row for each file."""
    rows = [[FILE, SCORE, *PIECES, NOTES]]
    for file, grades in by_file.items():
        statuses = [STATUSES[grade.status] for grade in grades.pieces.values()]
        notes = [_first_line(grades.notice)] if grades.notice else []
        notes += [
            f"{name}: {_first_line(grade.hint)}"
            for name, grade in grades.pieces.items()
            if grade.status == "failed" and grade.hint != grades.notice
        ]
        rows.append([file, str(grades.count_passed()), *statuses, "\n".join(notes)])
    return [[in_language(cell) for cell in row] for row in rows]


def _first_line(message: str) -> str:
    return in_language(message).partition("\n")[0]
