"""One use of `toushi check`. The command and the Python function take the same steps."""

from pathlib import Path
from typing import Any

from toushi.data.readers.text import require_file
from toushi.errors import InputError
from toushi.exercises.grades import Grades
from toushi.exercises.report import list_rows
from toushi.exercises.submissions import grade_folder
from toushi.exercises.supervisor import grade_file, train_students_model
from toushi.messages import in_language, say, warn
from toushi.paths import PathLike, user_path


class Checking:
    """Refuses bad arguments at once, before any file is graded."""

    def __init__(self, path: PathLike, output: PathLike | None, timeout: float) -> None:
        self.path = user_path(path)
        self.is_folder = self.path.is_dir()
        self.output = None if output is None else user_path(output)
        self.timeout = timeout
        if not self.is_folder:
            _require_python_file(self.path)
        if self.output and self.output.suffix.lower() not in (".xlsx", ".csv", ".tsv"):
            raise InputError(
                "homework-table-ending",
                "{path}: end the table's name with .xlsx, .csv or .tsv.",
                path=self.output,
            )
        if not timeout > 0:
            raise InputError("homework-bad-timeout", "--timeout must be more than 0 seconds.")

    def grade_files(self) -> dict[str, Grades]:
        if self.is_folder:
            return grade_folder(self.path, self.timeout)
        return {self.path.name: grade_file(self.path, self.timeout)}

    def as_json(self, by_file: dict[str, Grades]) -> dict[str, Any]:
        results = {file: grades.as_json() for file, grades in by_file.items()}
        return results if self.is_folder else results[self.path.name]

    def log_notices(self, by_file: dict[str, Grades]) -> None:
        """The JSON has a key for each piece and no other, so what else went wrong is logged."""
        for grades in by_file.values():
            if grades.notice:
                warn(grades.notice)

    def save_table(self, by_file: dict[str, Grades]) -> None:
        if self.output:
            from toushi.runs.table_outputs import table_writer

            with table_writer(self.output) as write_row:
                for row in list_rows(by_file):
                    write_row(row)
            say("homework-saved", "Wrote {path}.", path=self.output)

    def train_model(self, by_file: dict[str, Grades]) -> str | None:
        """Train the model of a single file that has passed, and return an account of it."""
        if self.is_folder or not (grades := by_file[self.path.name]).is_complete():
            return None
        say(
            "homework-training",
            "Your model now learns to translate the sentences of a small synthetic grammar. That "
            "takes under a minute.",
        )
        return in_language(train_students_model(self.path, grades))


def _require_python_file(path: Path) -> None:
    require_file(path)
    if path.suffix.lower() != ".py":
        raise InputError(
            "homework-needs-python",
            "{path} is not a .py file. Export a notebook as a script, and unpack an archive.",
            path=path,
        )
