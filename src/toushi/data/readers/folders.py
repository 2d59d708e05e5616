"""The files in a folder, and in a folder that has one folder for each class."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from toushi.console import shorten
from toushi.errors import InputError
from toushi.messages import Message, counted, warn

_PART_NAME = re.compile(r"(train(ing)?|test(ing)?|val(id(ation)?)?)[ _-]?(set|data|images)?", re.I)


def visible_files(folder: Path) -> Iterator[Path]:
    """Yield the files in order, without what systems and notebooks leave behind."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(filter(_is_visible, folders))
        yield from (Path(parent, name) for name in sorted(filter(_is_visible, files)))


def files_by_class(
    folder: Path, is_example: Callable[[Path], bool], kind: Message, example: str
) -> list[tuple[Path, str]]:
    """Return each file with its class. `kind`, a plural, and a file name are for messages."""
    classes = [p for p in folder.iterdir() if p.is_dir() and _is_visible(p.name)]
    classes.sort(key=lambda path: path.name)  # Windows would sort paths without regard to case
    files = [(path, c.name) for c in classes for path in visible_files(c)]
    found = [(path, name) for path, name in files if is_example(path)]
    named = any(_PART_NAME.fullmatch(c.name) and _has_folders(c) for c in classes)
    if (named and len(classes) < 4) or _repeats_subfolders(folder, found):
        raise InputError(
            "parts-not-classes",
            "{folder} holds {names}, which are parts of a data set and not classes: they have "
            "class folders inside. Name the one to use; --valid takes another. If they are "
            "classes, give a table with a column of labels.",
            folder=folder,
            names=shorten(", ".join(c.name for c in classes)),
        )
    if not found:
        raise InputError(
            "no-class-folders",
            "{folder} has no class folders with {kind}. It needs one folder for each class, "
            "as in {example}.",
            folder=folder,
            kind=kind,
            example=folder / "cat" / example,
        )
    if others := [path for path, _ in files if not is_example(path)]:
        warn(
            "files-of-other-kind",
            "Skipped {files} not named like {kind}, such as {example}.",
            files=counted(len(others), "file"),
            kind=kind,
            example=others[0],
        )
    if empty := sorted({c.name for c in classes} - {name for _, name in found}):
        warn(
            "empty-class-folders",
            "{folder}: no {kind} in {names}.",
            folder=folder,
            kind=kind,
            names=shorten(", ".join(empty)),
        )
    return found


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _repeats_subfolders(folder: Path, files: Sequence[tuple[Path, str]]) -> bool:
    """Return whether two would-be classes keep their files in folders of the same names.

    One shared name, as in cats/images and dogs/images, is only a habit.
    """
    inside: dict[str, set[str]] = defaultdict(set)
    for name, parent in {(name, path.parent) for path, name in files}:
        inside[name].update(part.casefold() for part in parent.relative_to(folder / name).parts)
    owners = Counter(subfolder for names in inside.values() for subfolder in names)
    shared = ((sum(owners[name] > 1 for name in names), len(names)) for names in inside.values())
    return any(count > 1 and count >= total / 2 for count, total in shared)


def _has_folders(folder: Path) -> bool:
    return any(path.is_dir() and _is_visible(path.name) for path in folder.iterdir())
