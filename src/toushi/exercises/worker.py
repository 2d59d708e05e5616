"""The process that runs a student's file. `supervisor.py` starts it, and gives it a folder."""

import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from toushi.console import discard
from toushi.errors import InputError
from toushi.exercises.grades import PIECES, Grade, Grades, describe_failed_training
from toushi.exercises.grading import grade_piece
from toushi.exercises.learning import learn_grammar
from toushi.exercises.loading import load_homework
from toushi.exercises.probes.calling import describe_error


def grade_rest(path: Path, name: str, grades: Grades) -> Iterator[Grades]:
    """Add the grades that are lacking. Yield once the file is loaded, and after each piece.

    `path` is absolute, and `name` is what the user calls the file.
    """
    try:
        names, notice = load_homework(path, name)
    except InputError as error:
        yield Grades(dict.fromkeys(PIECES, Grade("failed", error.message)), error.message)
        return
    grades.notice = notice
    for piece, grade in grades.pieces.items():
        if grade.status == "failed":  # it may be what stopped the last worker
            names.pop(piece, None)
    yield grades
    for piece in list(PIECES)[len(grades.pieces) :]:
        grades.pieces[piece] = grade_piece(piece, names, grades.pieces)
        yield grades


def train_model(path: Path) -> str:
    try:
        names, _ = load_homework(path, path.name)
        return learn_grammar(names)
    except Exception as error:
        return describe_failed_training(describe_error(error))


def main(folder: Path) -> None:
    path, grades = pickle.loads((folder / "job").read_bytes())
    name = str(path)
    path = path.absolute()
    torch.set_num_threads(1)
    sys.argv = [str(path)]
    sys.dont_write_bytecode = True
    os.chdir(folder / "scratch")  # for whatever the file saves
    for stream in (sys.stdout, sys.stderr):
        discard(stream)
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    with (folder / "results").open("ab", buffering=0) as results:

        def report(result: Any) -> None:
            results.write(pickle.dumps(result).hex().encode() + b"\n")

        report(None)  # torch is loaded, and the student's time starts
        if grades.is_complete():
            report(train_model(path))
        else:
            for result in grade_rest(path, name, grades):
                report(result)
    os._exit(0)  # without waiting for threads that the file has started


if __name__ == "__main__":
    main(Path(sys.argv[1]))
