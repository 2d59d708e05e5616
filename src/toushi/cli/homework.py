"""`toushi exercises` and `toushi check`."""

from pathlib import Path
from typing import Annotated

import toushi
from toushi.cli import printing
from toushi.cli.commands import AsJson
from toushi.console import printable, show
from toushi.exercises import report
from toushi.exercises.grades import SECONDS_FOR_A_PIECE, Grades
from toushi.messages import Message, in_language, say
from toushi.paths import quote_path


def exercises(
    folder: Annotated[Path, "The folder for homework.py. A file that is there is never replaced."],
) -> None:
    """Write homework: a Transformer for you to fill in, piece by piece.

    Example: toushi exercises homework
    """
    path = toushi.write_exercises(folder)
    written = Message(
        "homework-written",
        "Wrote {path}. Fill in its first piece, and then run:\n  toushi check {argument}",
        path=path,
        argument=quote_path(path),
    )
    say(written)


def check(
    path: Annotated[Path, "A homework file, or a folder of them. Their code is run."],
    *,
    output: Annotated[Path | None, "Also save the grades as .xlsx, .csv or .tsv."] = None,
    json: AsJson = False,
    timeout: Annotated[float, "Seconds for loading a file, and for each piece."] = (
        SECONDS_FOR_A_PIECE
    ),
    skip_training: Annotated[bool, "Do not train the model when every piece passes."] = False,
) -> int:
    """Grade each piece of the homework, for one student or a whole class.

    Example: toushi check homework/homework.py
    """
    from toushi.exercises.checking import Checking

    checking = Checking(path, output, timeout)
    by_file = checking.grade_files()
    if json:
        checking.log_notices(by_file)
        show(printing.format_json(checking.as_json(by_file)))
    elif checking.is_folder:
        show(printable(_format_class(by_file)))
    else:
        show(printable(report.format_grades(by_file[checking.path.name])))
    checking.save_table(by_file)
    if not skip_training and (account := checking.train_model(by_file)):
        (say if json else show)(printable(account))
    return 0 if checking.is_folder or all(x.is_complete() for x in by_file.values()) else 1


def _format_class(by_file: dict[str, Grades]) -> str:
    rows = {file: report.list_marks(grades) for file, grades in by_file.items()}
    table = printing.format_table(in_language(report.FILE), rows)
    return "\n".join([*table, "", report.format_legend(by_file)])
