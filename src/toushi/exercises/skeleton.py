"""Write the file that a student fills in."""

from importlib.resources import files
from pathlib import Path

from toushi.errors import InputError, writing_to

FILE_NAME = "homework.py"


def write_skeleton(folder: Path, lang: str) -> Path:
    text = (files(__package__) / f"skeletons/{lang}.txt").read_text("utf-8")
    path = folder / FILE_NAME
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with writing_to(path):
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            raise InputError(
                "homework-exists",
                "{path} already exists, and is left as it is. For a new copy, name another folder.",
                path=path,
            ) from None
    return path
