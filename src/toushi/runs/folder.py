"""Create, lock and read a run folder."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import filelock
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import nn

from toushi.data.batching import Batch
from toushi.data.tokenizers.bpe import MODEL_FILE
from toushi.data.tokenizers.pretrained import TOKENIZER_FILE
from toushi.errors import InputError, writing_to
from toushi.messages import say
from toushi.runs.format import (
    FORMAT_VERSION,
    Config,
    LogRow,
    Origin,
    Summary,
    load_weights,
    weights_of,
)
from toushi.runs.migrations import find_task_class, migrate_config, migrate_task_files
from toushi.runs.weights import StoredWeights, require_room, write_tensors
from toushi.runs.writer import (
    remove_abandoned_drafts,
    removed_on_failure,
    replace_file,
    require_empty,
    whole_file,
    whole_folder,
)
from toushi.tasks import settings_for
from toushi.tasks.base import Task
from toushi.tasks.exhibits import Example
from toushi.tasks.registry import TaskClass, class_name, is_built_in
from toushi.tasks.saved import TASK_FILE
from toushi.validation import Count, DamagedFile, convert, parse, parse_json, require

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
METRICS = "metrics.jsonl"
SUMMARY = "summary.json"
REPORT = "report.html"
CHECKPOINTS = "checkpoint"
BASELINE_NOTES = f"{CHECKPOINTS}/baseline.json"
PROBE = f"{CHECKPOINTS}/probe.safetensors"
EXAMPLE = f"{CHECKPOINTS}/example.json"
LOCK = f"{CHECKPOINTS}/lock"
_KEYS_OF_EVERY_CONFIG = {"format_version", "task", "architecture", "recipe", "fingerprints"}

DAMAGE = (DamagedFile, SafetensorError, json.JSONDecodeError, UnicodeDecodeError, OSError)

Parsed = TypeVar("Parsed")


class RunFolder:
    def __init__(self, path: Path, trusted_task: "TaskClass | None" = None) -> None:
        """`trusted_task` opens the run, whichever class the run has recorded."""
        self.path = path
        self._trusted_task = trusted_task
        self._last_read = CONFIG
        self._noticed: set[str] = set()

    def is_run(self) -> bool:
        """Other programs write a config.json too, and a metrics.jsonl beside it."""
        try:
            with self._naming_damage():
                values = parse_json(self.read(CONFIG)) if (self.path / CONFIG).is_file() else {}
        except InputError:
            return False
        return isinstance(values, dict) and values.keys() >= _KEYS_OF_EVERY_CONFIG

    def own_files(self, guess: Iterable[str] = (MODEL_FILE, TOKENIZER_FILE)) -> list[Path]:
        """All that toushi has written here, or yet may. The lock is left out: it must stay put."""
        names = [CONFIG, WEIGHTS, METRICS, SUMMARY, REPORT, BASELINE_NOTES, PROBE, EXAMPLE]
        try:
            # Not the trusted task: that may be the one which is about to replace this run.
            names += RunFolder(self.path)._open_task()[1].files()
        except InputError:  # it is damaged, or its task is not defined in this program
            names += [TASK_FILE, *guess]
        staged = self.inside(_staging_folder(FORMAT_VERSION)).glob("*")
        return [*(self.path / name for name in names), *staged, *self.list_checkpoints()]

    def owns(self, file: Path) -> bool:
        if not self.is_run():
            return False
        own = {os.path.realpath(path).casefold() for path in self.own_files()}
        return str(file).casefold() in own or file.parent == self.path / CHECKPOINTS

    def list_checkpoints(self) -> list[Path]:
        """The newest first."""
        found = (self.path / CHECKPOINTS).glob(f"step-{'[0-9]' * 9}*.safetensors")
        return sorted((path for path in found if path.stem[5:].isdecimal()), reverse=True)

    def check_free(self, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
        """Refuse, before any work, a place where a new run would destroy something."""
        if not self.is_run():
            started = list((self.path / CHECKPOINTS).glob("*")) == [self.path / LOCK]
            require_empty(self.path, ignored=[self.path / CHECKPOINTS] if started else [])
        elif not overwrite:
            raise InputError(
                f"{self.path} already holds a run. Choose another --out, replace it with "
                f"--overwrite, or go on with: toushi resume {self.path}"
            )
        else:
            self.inside(CHECKPOINTS)
            own = [file for file in self.own_files() if file.exists()]
            for path in inputs:
                if path.exists() and any(map(path.samefile, own)):
                    raise InputError(f"--overwrite would replace {path}. Choose another --out.")

    @contextmanager
    def lock(self) -> Iterator[None]:
        """One writer at a time. The system frees the lock when its process dies."""
        lock = filelock.FileLock(self.inside(LOCK), blocking=False)
        with removed_on_failure(self.path / CHECKPOINTS):
            with writing_to(self.path):
                (self.path / CHECKPOINTS).mkdir(parents=True, exist_ok=True)
                try:
                    lock.acquire()
                except filelock.Timeout:
                    raise InputError(
                        f"Another process is training {self.path}. Stop it, or wait."
                    ) from None
            try:
                remove_abandoned_drafts(self.path / CHECKPOINTS)
                yield
            finally:
                if not (self.path / CONFIG).exists():  # no run came of it
                    with suppress(OSError):
                        (self.path / LOCK).unlink()
                lock.release()

    def create(self, config: Config, task: Task, model: nn.Module, more: dict[str, bytes]) -> None:
        """Replaces any run that is there: call `check_free` first."""
        files = task.files() | {CONFIG: config.to_bytes(), METRICS: b""} | more
        with whole_folder(self.path, self.own_files(files) if self.is_run() else []) as draft:
            for name, content in files.items():
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).write_bytes(content)
            write_tensors(draft / WEIGHTS, weights_of(model))

    def open(self) -> tuple[Config, Task[Any], nn.Module]:
        """The run's task, and its model with the best weights."""
        config, task = self._open_task()
        with self._naming_damage():
            weights = StoredWeights(self.inside(WEIGHTS))
            require_room(self.path, weights.count, copies=1)
            # Checked first, so that a wrong size is never allocated.
            fits = config.architecture.layer_weights() <= weights.count
            require(fits, f"it is too small for the model of {CONFIG}")
            self._last_read = CONFIG
            model = task.build_model(config.architecture)
            self._last_read = WEIGHTS
            load_weights(model, weights)
        return config, task, model.eval()

    def read_task_class(self) -> TaskClass:
        with self._naming_damage():
            return self._read_config()[1]

    def as_origin(self) -> Origin:
        with self._naming_damage(), self.inside(WEIGHTS).open("rb") as file:
            return Origin(str(self.path.resolve()), hashlib.file_digest(file, "sha256").hexdigest())

    def load_initial_model(self) -> nn.Module | None:
        """That of the run which --init named. None if there was none, or it has changed or gone."""
        origin = self._read_config()[0].origin
        if origin is None or not Path(origin.path, WEIGHTS).is_file():
            return None
        folder = RunFolder(Path(origin.path))
        return folder.open()[2] if folder.as_origin().checksum == origin.checksum else None

    def use_baseline_notes(self, use: Callable[[Any], Parsed]) -> Parsed | None:
        """Return `use(notes)`, or None if the run keeps no notes or they are damaged."""
        return self._optional(BASELINE_NOTES, lambda content: use(parse_json(content)))

    def read_probe_batch(self) -> Batch | None:
        def in_order(content: bytes) -> Batch:
            tensors = safetensors.torch.load(content)
            names = [str(number) for number in range(len(tensors))]
            require(names and tensors.keys() == set(names), "it holds no batch")
            return tuple(tensors[name] for name in names)

        return self._optional(PROBE, in_order)

    def read_example(self) -> Example | None:
        return self._optional(EXAMPLE, lambda content: parse(content, Example))

    def read_summary(self) -> Summary | None:
        return self._optional(SUMMARY, lambda content: parse(content, Summary))

    def write_summary(self, summary: Summary) -> None:
        self.write(SUMMARY, summary.to_bytes())

    def read_log(self) -> list[LogRow]:
        """The rows of the log that can be read, without a last one that is still being written."""
        rows, lines = [], (self._optional(METRICS, bytes) or b"").split(b"\n")[:-1]
        for line in lines:
            with suppress(DamagedFile):
                rows.append(parse(line, LogRow))
        if lost := len(lines) - len(rows):
            self._notice(METRICS, f"{lost:,} of its rows cannot be read")
        return rows

    def inside(self, name: str) -> Path:
        """Someone else's run could hold a link to any file of ours."""
        self._last_read, path = name, self.path / name
        if not path.resolve().is_relative_to(self.path.resolve()):
            raise InputError(
                f"{path} is a link that leads out of the run. Put the file itself there."
            )
        return path

    def read(self, name: str) -> bytes:
        return self.inside(name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        with whole_file(self.inside(name)) as file:
            file.write(content)

    def write_tensors(
        self, name: str, tensors: dict[str, torch.Tensor], metadata: dict[str, str] | None = None
    ) -> None:
        write_tensors(self.inside(name), tensors, metadata)

    def _open_task(self) -> tuple[Config, Task[Any]]:
        if not (self.path / CONFIG).is_file():
            cause = f"it has no {CONFIG}" if self.path.exists() else "there is no such folder"
            raise InputError(
                f"{self.path} is not a run: {cause}. Give the --out folder of `toushi train`."
            )
        with self._naming_damage():
            config, task_class = self._read_config()
            task = task_class(config.settings)
            task.restore(self.task_file_reader())
        return config, task

    def task_file_reader(self) -> Callable[[str], bytes]:
        """Return a function that reads the task's files, in today's format."""
        with self._naming_damage():
            version = self._format_version()
            saved = partial(self._read_task_file, version)
            migrated = migrate_task_files(self._read_config()[1], version, saved)

        def read(name: str) -> bytes:
            self._last_read = name
            return migrated[name] if name in migrated else saved(name)

        return read

    def upgrade(self) -> None:
        """Save an older run in today's format. The caller holds the lock.

        The new files wait in a folder that counts only once config.json has the new version. So
        that one replacement upgrades the whole run, wherever the process may be killed.
        """
        version = self._format_version()
        self._move_staged_files(version)
        if version == FORMAT_VERSION:
            return
        config, task_class = self._read_config()
        for name, content in migrate_task_files(task_class, version, self.read).items():
            staged = f"{_staging_folder(FORMAT_VERSION)}/{name}"
            self.inside(staged).parent.mkdir(exist_ok=True)
            with whole_file(self.inside(staged), permissions_of=self.inside(name)) as file:
                file.write(content)
        self.write(CONFIG, config.to_bytes())
        self._move_staged_files(FORMAT_VERSION)

    def _move_staged_files(self, version: int) -> None:
        staging = self.inside(_staging_folder(version))
        remove_abandoned_drafts(staging)
        for file in sorted(staging.glob("*")):
            replace_file(file, self.inside(file.name))
        with suppress(FileNotFoundError):
            staging.rmdir()

    def _read_task_file(self, version: int, name: str) -> bytes:
        with suppress(FileNotFoundError):  # it is there only if an upgrade was cut short
            return self.read(f"{_staging_folder(version)}/{name}")
        return self.read(name)

    def _format_version(self) -> int:
        return convert(parse(self.read(CONFIG), dict[str, Any]).get("format_version"), Count)

    def _read_config(self) -> "tuple[Config, TaskClass]":
        values = parse(self.read(CONFIG), dict[str, Any])
        if "format_version" not in values:
            raise InputError(f"{self.path} is not a run: its {CONFIG} is another program's.")
        if (version := convert(values["format_version"], Count)) > FORMAT_VERSION:
            raise InputError(
                f"{self.path / CONFIG} has format version {version}, and this toushi reads up to "
                f"version {FORMAT_VERSION}. Install a newer toushi."
            )
        config = convert(migrate_config(values, version), Config)
        task = self._trusted_task or find_task_class(config.task, config.task_class, version)
        try:
            settings = settings_for(task, "train", convert(config.settings, dict[str, Any]))
        except InputError as error:  # a setting is out of its range
            raise DamagedFile(error) from None
        if is_built_in(class_name(task)):  # a user's task may build its model without these sizes
            require(config.architecture.is_buildable(), "sizes clash")
        return replace(config, settings=settings, task_class=class_name(task)), task

    def _optional(self, name: str, parse: Callable[[bytes], Parsed]) -> Parsed | None:
        """A file that the model does not need must never keep anyone from the model."""
        try:
            return parse(self.read(name)) if (self.path / name).exists() else None
        except DAMAGE as error:
            self._notice(name, cause_of(error))
            return None

    def _notice(self, name: str, cause: str) -> None:
        if name not in self._noticed:
            say(f"{self.path / name} is damaged ({cause}). Going on without what is lost.")
        self._noticed.add(name)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            raise InputError(
                f"{self.path / self._last_read} is missing or damaged ({cause_of(error)}). "
                "Copy the run again, or train a new one."
            ) from None


def _staging_folder(version: int) -> str:
    return f".format-{version}"


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
