"""Find pictures and the texts that go with them, in class folders or in a table."""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from toushi.console import shorten
from toushi.data.commas import split_at_commas
from toushi.data.readers.folders import files_by_class
from toushi.data.readers.header import most_common
from toushi.data.readers.images import decode_all
from toushi.data.readers.roles import Role, role
from toushi.data.readers.rows import ROWS_TO_JUDGE_BY, read_rows
from toushi.data.readers.skips import Skips
from toushi.data.readers.tables import Table
from toushi.data.sampling import Stream
from toushi.errors import InputError
from toushi.messages import Message, counted, warn

PATH = role("path image file filename file_name filepath image_path img picture 路径 图片 文件名")
TEXT = role("text caption description 文本 描述")
QUESTION = role("question prompt 问题")
ANSWER = role("answer 答案 回答")

_SUFFIXES = role(".jpg .jpeg .jfif .png .bmp .gif .tif .tiff .webp .ppm .pgm .avif")
_MAX_FAULTS_NAMED = 20


class Entry(NamedTuple):
    path: Path
    text: str  # its class, its caption, or the answer to the question
    question: str = ""
    group: str = ""


class ImageExample(NamedTuple):
    store: np.ndarray  # the pixels of all the files
    number: int  # this file's place in it; several questions may share one
    text: str
    question: str

    @property
    def pixels(self) -> np.ndarray:
        return self.store[self.number]


ImageExamples = Stream[ImageExample]


def list_class_folders(folder: Path) -> list[Entry]:
    kind = Message("kind-images", "images")
    found = files_by_class(folder, lambda path: path.suffix.lower() in _SUFFIXES, kind, "1.jpg")
    return [Entry(path, name) for path, name in found]


def list_table_entries(table: Table) -> list[Entry]:
    skips = Skips(str(table.path))
    entries = []
    for line, cells in table.rows(skips):
        group = cells.pop() if table.group else ""
        name, *question, text = cells
        path = table.path.parent / name.replace("\\", "/")
        if not os.path.isfile(path):  # noqa: PTH113 (pathlib raises on a name that is too long)
            raise InputError(
                "no-image-file-in-table",
                "{path}, line {line}: no such image file: {name}. Paths are relative to the table. "
                "If this line is a header, name its columns with --columns.",
                path=table.path,
                line=line,
                name=shorten(name, 200),
            )
        entries.append(Entry(path, text, "".join(question), group))
    advice = Message(
        "image-row-advice", "Each row needs a path and its text; --columns picks them."
    )
    skips.report(len(entries), advice)
    return entries


def find_text_roles(
    path: Path, columns: str | None, grouped: bool = False, encoding: str | None = None
) -> list[Role]:
    """Return the roles of captions or of questions, by --columns, the header, or the width."""
    top = list(islice(read_rows(path, encoding), ROWS_TO_JUDGE_BY))
    names = [{cell.casefold() for cell in row.cells} for row in top[:10]]
    if columns:
        asks = len(split_at_commas(columns)) > 2
    elif header := next((cells for cells in names if cells & PATH), None):
        asks = bool(header & QUESTION)
    else:
        asks = most_common(row.count_filled() for row in top) > 2 + grouped
    return [PATH, QUESTION, ANSWER] if asks else [PATH, TEXT]


def decode_entries(
    name: str, entries: Sequence[Entry], size: int, exact: bool = False, noun: str = "image"
) -> ImageExamples:
    """Each file is decoded once. A few damaged ones are named and left out; many are an error."""
    numbers = {path: n for n, path in enumerate(dict.fromkeys(entry.path for entry in entries))}
    store, faults = decode_all(list(numbers), size, exact=exact)
    if len(faults) == len(numbers) or len(faults) > max(2, len(numbers) / 5):
        raise InputError(
            "too-many-damaged-images",
            "{name}: {damaged:,} of {images} are damaged, which is too many. The first: {fault}",
            name=name,
            damaged=len(faults),
            images=counted(len(numbers), "image"),
            fault=faults[min(faults)],
        )
    for number in sorted(faults)[:_MAX_FAULTS_NAMED]:
        warn("image-skipped", "Skipped: {fault}", fault=faults[number])
    if len(faults) > _MAX_FAULTS_NAMED:
        more = counted(len(faults) - _MAX_FAULTS_NAMED, "more damaged image")
        warn("more-images-skipped", "Skipped {images}.", images=more)
    whole = [entry for entry in entries if numbers[entry.path] not in faults]
    examples = [ImageExample(store, numbers[x.path], x.text, x.question) for x in whole]
    groups = {numbers[entry.path]: entry.group or numbers[entry.path] for entry in whole}
    return Stream(name, examples, len(examples), noun, group=lambda image: groups[image.number])


def augment(pixels: Tensor, generator: np.random.Generator, *, flips: bool) -> Tensor:
    """Shift each picture by up to a twelfth of its side, and mirror half of them if `flips`.

    (batch, size, size, 3) -> the same. Both are only a choice of rows and columns, so one lookup
    does it all. Pixels from beyond the edge repeat the edge.
    """
    batch, size = pixels.shape[:2]
    reach = size // 12
    shifts = torch.from_numpy(generator.integers(-reach, reach + 1, size=(2, batch, 1)))
    rows, columns = (torch.arange(size) + shifts).clamp(0, size - 1)  # each (batch, size)
    if flips:
        mirrored = torch.from_numpy(generator.random((batch, 1)) < 0.5)
        columns = torch.where(mirrored, columns.flip(1), columns)
    first_rows = torch.arange(batch)[:, None] * size
    places = (first_rows + rows)[:, :, None] * size + columns[:, None, :]
    return pixels.flatten(0, 2).index_select(0, places.flatten()).view_as(pixels)
