"""Find and grade the files that a class has handed in."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Event

from toushi.console import shorten
from toushi.errors import InputError
from toushi.exercises.grades import Grades
from toushi.exercises.supervisor import grade_file
from toushi.messages import Message, warn
from toushi.progress import progress

MAX_WORKERS = 4  # each loads torch, and may take a gigabyte more
# What a student may hand in by mistake. A teacher must hear of it, or that student has no row.
OTHER_SUBMISSIONS = (".ipynb", ".zip", ".rar", ".7z", ".txt", ".doc", ".docx", ".pdf")


def grade_folder(folder: Path, timeout: float) -> dict[str, Grades]:
    """Return the grades of each Python file, by its path within the folder."""
    files = _find_submissions(folder)
    cancelled = Event()
    grades = {}
    work = Message("homework-checking", "Checking the submissions")
    with progress(work) as report, ThreadPoolExecutor(_count_workers()) as pool:
        try:
            results = pool.map(partial(grade_file, timeout=timeout, cancelled=cancelled), files)
            for file, result in zip(files, results, strict=True):
                grades[file.relative_to(folder).as_posix()] = result
                report(len(grades) / len(files))
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)
    return grades


def _count_workers() -> int:
    return min(os.cpu_count() or 1, MAX_WORKERS)


def _find_submissions(folder: Path) -> list[Path]:
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if _may_hold_homework(Path(parent, name))]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    files.sort()
    if others := [file for file in files if file.suffix.lower() in OTHER_SUBMISSIONS]:
        warn(
            "homework-not-python",
            "Only .py files are checked. Left out ({count:,}): {names}",
            count=len(others),
            names=shorten(", ".join(x.relative_to(folder).as_posix() for x in others), 500),
        )
    submissions = [file for file in files if file.suffix.lower() == ".py"]
    if not submissions:
        raise InputError("homework-no-submissions", "{folder} has no .py file.", folder=folder)
    return submissions


def _may_hold_homework(folder: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    return not is_environment and not folder.name.startswith((".", "__"))
