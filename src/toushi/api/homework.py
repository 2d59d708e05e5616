"""The homework's functions. A student's code runs in another process, and never in the caller's."""

from pathlib import Path
from typing import Any

from toushi.api.language import using_language
from toushi.exercises.checking import Checking
from toushi.exercises.grades import SECONDS_FOR_A_PIECE
from toushi.exercises.skeleton import write_skeleton
from toushi.messages import current_language, say
from toushi.paths import PathLike, user_path


def write_exercises(folder: PathLike, *, lang: str | None = None) -> Path:
    """Write the homework into a folder, as `toushi exercises` does, and return the file's path.

    `lang` is "en" or "zh", and by default the system's. A file that is there is never replaced.
    """
    with using_language(lang):
        return write_skeleton(user_path(folder), current_language())


def check(
    path: PathLike,
    *,
    output: PathLike | None = None,
    timeout: float = SECONDS_FOR_A_PIECE,
    skip_training: bool = False,
    lang: str | None = None,
) -> dict[str, Any]:
    """Grade a homework file, or each one in a folder. Return what `toushi check --json` prints.

    This runs the files' code. `output` is a table to save, and `timeout` is the seconds for each
    piece. If a single file passes, its model is then trained, and the result is logged.
    """
    with using_language(lang):
        checking = Checking(path, output, timeout)
        by_file = checking.grade_files()
        checking.log_notices(by_file)
        checking.save_table(by_file)
        if not skip_training and (account := checking.train_model(by_file)):
            say(account)
        return checking.as_json(by_file)
