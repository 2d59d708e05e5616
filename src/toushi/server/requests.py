"""What a client may ask of the server, and how much of it."""

import gzip
import shutil
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Annotated, Any, NamedTuple

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field, create_model

from toushi.config.options import Option
from toushi.data.readers.archives import MAX_UNPACKED_BYTES
from toushi.errors import InputError
from toushi.tasks import known_options
from toushi.tasks.registry import TaskClass


class Limits(NamedTuple):
    body_bytes: int = 16 * 2**20
    unzipped_bytes: int = 64 * 2**20  # of an upload that is a .gz
    body_seconds: int = 60
    inputs: int = 64
    characters: int = 10_000  # in one input
    new_tokens: int = 1000
    beam: int = 16
    queue: int = 32  # requests being read, waiting or being answered
    document_bytes: int = MAX_UNPACKED_BYTES  # in place of `body_bytes`, as for a Word file
    large_bodies: int = 2  # requests in the queue that are over `body_bytes`
    files_to_translate: int = 8  # requests in the queue that wait for a whole file, for minutes


LIMITS = Limits()
OPTION_LIMITS = {"beam": LIMITS.beam, "n_best": LIMITS.beam, "max_new_tokens": LIMITS.new_tokens}
MAX_CHARACTERS = LIMITS.inputs * LIMITS.characters  # in a whole request
MAX_MESSAGES = 1000
Text = Annotated[str, Field(max_length=LIMITS.characters)]


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    def options(self) -> dict[str, Any]:
        contents = {"inputs", "messages", "files", "questions"}
        return self.model_dump(exclude=contents, exclude_none=True)


class Texts(_Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"inputs": ["我有一只猫。"]}]})

    inputs: list[Text] = Field(min_length=1, max_length=LIMITS.inputs)


class Conversation(_Options):
    messages: list[dict[str, Any]] = Field(min_length=1, max_length=MAX_MESSAGES)


class Uploads(_Options):
    files: list[UploadFile] = Field(min_length=1, max_length=LIMITS.inputs)
    questions: list[Text] = Field([], description="one for each picture, if the run answers any")
    encoding: str | None = Field(None, max_length=40, description="of a table that is not UTF-8")

    def describe_first(self) -> str:
        """Return the first upload's own name, and never our path to it, with its question."""
        return " ".join([self.files[0].filename or "…", *self.questions[:1]])

    def save_as_inputs(self, folder: Path, asks: bool, kinds: str) -> list[str]:
        """Save the uploads, and return the run's inputs. No name from a client enters a path."""
        if not asks and self.questions:
            raise InputError("takes-no-questions", "This run takes no questions.")
        has_all = len(self.questions) == len(self.files) and all(map(str.strip, self.questions))
        if asks and not has_all:
            raise InputError(
                "takes-questions", "This run takes one `questions` field for each file."
            )
        paths = [
            folder / f"upload {number}{_select_endings(upload.filename or '', kinds)}"
            for number, upload in enumerate(self.files, 1)
        ]
        for path, upload in zip(paths, self.files, strict=True):
            with path.open("wb") as file:
                shutil.copyfileobj(upload.file, file)
            if path.suffix == ".gz":
                _check_unzipped_size(path)
        if not asks:
            return [str(path) for path in paths]
        return [f"{path}\t{question}" for path, question in zip(paths, self.questions, strict=True)]


def check_conversation_length(messages: list[dict[str, Any]]) -> None:
    if sum(len(str(message)) for message in messages) > MAX_CHARACTERS:
        raise InputError(
            "messages-too-long",
            "The messages have over {limit:,} characters.",
            limit=MAX_CHARACTERS,
        )


def select_safe_options(options: Iterable[Option]) -> list[Option]:
    """Leave out those that take a text, which might name a file or be a pattern that never ends."""
    return [option for option in options if option.kind not in (str, list[str])]


def add_option_fields(body: type[_Options], task: TaskClass) -> Any:
    """Return a subclass of `body` with a field for each safe flag of `predict`."""
    fields: dict[str, Any] = {
        option.name: (option.kind | None, Field(None, le=OPTION_LIMITS.get(option.name)))
        for option in select_safe_options(known_options(task, "predict"))
    }
    return create_model(body.__name__, __base__=body, **fields)


def _select_endings(name: str, kinds: str) -> str:
    """Return '.csv.gz' for SALES.CSV.GZ. Only the endings that the run lists are kept."""
    known = [kind.strip() for kind in kinds.split(",")]
    return "".join(ending for ending in PurePath(name.lower()).suffixes[-2:] if ending in known)


def _check_unzipped_size(path: Path) -> None:
    # The run's reader says what is wrong with a damaged file.
    with suppress(OSError, EOFError, zlib.error), gzip.open(path) as stream:
        stream.seek(LIMITS.unzipped_bytes)
        if stream.read(1):
            raise InputError(
                "upload-unzips-too-large",
                "{path} unpacks to more than the limit of {limit} MiB. Send only its last rows.",
                path=path,
                limit=LIMITS.unzipped_bytes // 2**20,
            )
