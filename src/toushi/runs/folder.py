"""Create, lock and read a run folder."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import filelock
import safetensors.torch
import torch
from torch import nn

from toushi.data.batching import Batch
from toushi.data.tokenizers.bpe import MODEL_FILE
from toushi.data.tokenizers.pretrained import TOKENIZER_FILE
from toushi.errors import InputError, writing_to
from toushi.messages import Message, warn
from toushi.paths import quote_path
from toushi.runs.damage import DAMAGE, Read, blaming, blaming_last_read, cause_of
from toushi.runs.format import (
    FORMAT_VERSION,
    Config,
    LogRow,
    Modify,
    Origin,
    Summary,
    load_weights,
    weights_of,
)
from toushi.runs.layout import (
    BASELINE_NOTES,
    CHECKPOINTS,
    CONFIG,
    EVENTS,
    EVENTS_SUFFIX,
    EXAMPLE,
    LOCK,
    METRICS,
    PROBE,
    REPORT,
    SUMMARY,
    WEIGHTS,
    find_seed_runs,
    staging_folder,
)
from toushi.runs.migrations import find_task_class, migrate_config, migrate_task_files
from toushi.runs.modification import missing_function_error, require_same_weights
from toushi.runs.weights import StoredWeights, require_room, skipping_initialisation, write_tensors
from toushi.runs.writer import (
    remove_abandoned_drafts,
    removed_on_failure,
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

_KEYS_OF_EVERY_CONFIG = {"format_version", "task", "architecture", "recipe", "fingerprints"}

Parsed = TypeVar("Parsed")


class SavedConfig(NamedTuple):
    config: Config  # in today's format
    task_class: TaskClass
    version: int  # of the format that the run is saved in


class RunFolder:
    def __init__(
        self,
        path: Path,
        trusted_task: "TaskClass | None" = None,
        *,
        init_for: "TaskClass | None" = None,
        modify: Modify | None = None,
    ) -> None:
        """`trusted_task` opens the run, whichever class the run has recorded.

        `init_for` is the task that starts from this run with --init. `modify` is the user's
        function, which is called only if the run was trained with one.
        """
        self.path = path
        self.modify = modify
        self._trusted_task = trusted_task
        self._init_for = init_for
        self._reported_as_damaged: set[str] = set()

    # What belongs to the run

    def is_run(self) -> bool:
        """Other programs write a config.json too, and a metrics.jsonl beside it."""
        try:
            values = parse_json(self.read(CONFIG)) if (self.path / CONFIG).is_file() else {}
        except (InputError, *DAMAGE):
            return False
        return isinstance(values, dict) and values.keys() >= _KEYS_OF_EVERY_CONFIG

    def list_own_files(self, guess: Iterable[str] = (MODEL_FILE, TOKENIZER_FILE)) -> list[Path]:
        """Return all that toushi has written here, or yet may, but for the lock, which must stay.

        `guess` stands in for the task's files if the task cannot be opened.
        """
        names = [CONFIG, WEIGHTS, METRICS, SUMMARY, REPORT, BASELINE_NOTES, PROBE, EXAMPLE]
        try:
            # Not the trusted task: that may be the one which is about to replace this run.
            _, task = RunFolder(self.path)._open_task()
            names += task.files()
        except InputError:  # it is damaged, or its task is not defined in this program
            names += [TASK_FILE, *guess]
        staged = self.inside(staging_folder(FORMAT_VERSION)).glob("*")
        events = self.inside(EVENTS).glob(f"events.out.tfevents.*{EVENTS_SUFFIX}")
        return [*(self.path / name for name in names), *staged, *events, *self.list_checkpoints()]

    def owns(self, file: Path) -> bool:
        if not self.is_run():
            return False
        own = {os.path.realpath(path).casefold() for path in self.list_own_files()}
        return str(file).casefold() in own or file.parent == self.path / CHECKPOINTS

    def list_checkpoints(self) -> list[Path]:
        """Return the checkpoints, the newest first."""
        found = (self.path / CHECKPOINTS).glob(f"step-{'[0-9]' * 9}*.safetensors")
        numbered = (path for path in found if path.stem.removeprefix("step-").isdecimal())
        return sorted(numbered, reverse=True)

    # Creating a run

    def check_free(self, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
        """Refuse, before any work, a place where a new run would destroy something."""
        if not self.is_run():
            has_only_lock = list((self.path / CHECKPOINTS).glob("*")) == [self.path / LOCK]
            require_empty(self.path, ignored=[self.path / CHECKPOINTS] if has_only_lock else [])
            return
        if not overwrite:
            raise InputError(
                "run-exists",
                "{path} already holds a run. Choose another --out, replace it with --overwrite, "
                "or go on with: toushi resume {path}",
                path=quote_path(self.path),
            )
        self.inside(CHECKPOINTS)  # which refuses a link that leads elsewhere
        own = [file for file in self.list_own_files() if file.exists()]
        for path in inputs:
            if path.exists() and any(map(path.samefile, own)):
                raise InputError(
                    "overwrite-replaces-input",
                    "--overwrite would replace {path}. Choose another --out.",
                    path=path,
                )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Allow one writer at a time. The system frees the lock when its process dies."""
        lock = filelock.FileLock(self.inside(LOCK), blocking=False)
        with removed_on_failure(self.path / CHECKPOINTS):
            with writing_to(self.path):
                (self.path / CHECKPOINTS).mkdir(parents=True, exist_ok=True)
                try:
                    lock.acquire()
                except filelock.Timeout:
                    raise InputError(
                        "run-locked",
                        "Another process is training {path}. Stop it, or wait.",
                        path=self.path,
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
        """Write a new run, with `more` files. It replaces any other: call `check_free` first."""
        files = task.files() | {CONFIG: config.to_bytes(), METRICS: b""} | more
        old_files = self.list_own_files(files) if self.is_run() else []
        with whole_folder(self.path, old_files) as draft:
            for name, content in files.items():
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).write_bytes(content)
            write_tensors(draft / WEIGHTS, weights_of(model))

    # Opening the model

    def open(self) -> tuple[Config, Task[Any], nn.Module]:
        """Return the run's config, its task, and its model with the best weights."""
        config, task = self._open_task()
        if config.modified_by and not self.modify:
            raise missing_function_error(self.path, config.modified_by.name)
        with blaming(self.path / WEIGHTS):
            weights = StoredWeights(self.inside(WEIGHTS))
            require_room(self.path, weights.count, copies=1)
            # This is checked first, so that a wrong size is never allocated.
            fits = config.architecture.layer_weights() <= weights.count
            cause = Message(
                "damage-too-few-weights", "there are too few weights for the model of config.json"
            )
            require(fits or config.modified_by, cause)
            # A user's function may compute something from the first weights.
            building = nullcontext() if config.modified_by else skipping_initialisation()
            with blaming(self.path / CONFIG), building:
                model = task.build_model(config.architecture)
            if config.modified_by and self.modify:
                model = self.modify(model, config)
                require_same_weights(self.path, model, weights, config.modified_by.name)
            load_weights(model, weights)
        return config, task, model.eval()

    def read_config(self) -> SavedConfig:
        with blaming(self.path / CONFIG):
            values = parse(self.read(CONFIG), dict[str, Any])
            version = self._check_version(values)
            config = convert(migrate_config(values, version), Config)
            task = self._trusted_task or find_task_class(
                config.task, config.task_class, version, self._init_for
            )
            try:
                settings = settings_for(task, "train", convert(config.settings, dict[str, Any]))
            except InputError as error:  # a setting is out of its range
                raise DamagedFile(error.message) from None
            if is_built_in(class_name(task)):  # a user's task may not use these sizes
                cause = Message("damage-sizes", "its sizes do not fit together")
                require(config.architecture.is_buildable(), cause)
        config = replace(config, settings=settings, task_class=class_name(task))
        return SavedConfig(config, task, version)

    def read_task_class(self) -> TaskClass:
        return self.read_config().task_class

    @contextmanager
    def open_task_files(self) -> Iterator[Read]:
        """Yield a function that reads the task's files, in today's format."""
        _, task_class, version = self.read_config()

        def read_saved(name: str) -> bytes:
            with suppress(FileNotFoundError):  # it is there only if an upgrade was cut short
                return self.read(f"{staging_folder(version)}/{name}")
            return self.read(name)

        with blaming_last_read(self.path, read_saved) as read:
            migrated = migrate_task_files(task_class, version, read)

        def read_migrated(name: str) -> bytes:
            return migrated[name] if name in migrated else read_saved(name)

        with blaming_last_read(self.path, read_migrated) as read:
            yield read

    def as_origin(self) -> Origin:
        with blaming(self.path / WEIGHTS), self.inside(WEIGHTS).open("rb") as file:
            return Origin(str(self.path.resolve()), hashlib.file_digest(file, "sha256").hexdigest())

    def find_initial_run(self) -> "RunFolder | None":
        """Return the run that --init named. None if there was none, or it has changed or gone."""
        config, task_class, _ = self.read_config()
        origin = config.origin
        if origin is None or not Path(origin.path, WEIGHTS).is_file():
            return None
        folder = RunFolder(Path(origin.path), init_for=task_class, modify=self.modify)
        return folder if folder.as_origin().checksum == origin.checksum else None

    def open_initial_run(self) -> tuple[Config, Task[Any], nn.Module] | None:
        folder = self.find_initial_run()
        return folder.open() if folder else None

    def _open_task(self) -> tuple[Config, Task[Any]]:
        self._require_config()
        config, task_class, _ = self.read_config()
        with blaming(self.path / CONFIG):
            task = task_class(config.settings)
        with self.open_task_files() as read:
            task.restore(read)
        return config, task

    def _require_config(self) -> None:
        if not self.path.exists():
            raise InputError(
                "run-folder-missing",
                "{path} is not a run: there is no such folder. Give the --out folder of "
                "`toushi train`.",
                path=self.path,
            )
        if seed_runs := find_seed_runs(self.path):
            raise InputError(
                "one-seed-needed",
                "{path} holds a run for each seed, and this needs one run. Give one of them, "
                "such as {run}.",
                path=self.path,
                run=seed_runs[min(seed_runs)],
            )
        if not (self.path / CONFIG).is_file():
            raise InputError(
                "run-config-missing",
                "{path} is not a run: it has no config.json. Give the --out folder of "
                "`toushi train`.",
                path=self.path,
            )

    def _check_version(self, values: dict[str, Any]) -> int:
        """Return the config's format version, if this toushi can read it."""
        if "format_version" not in values:
            raise InputError(
                "run-config-foreign",
                "{path} is not a run: its config.json is another program's.",
                path=self.path,
            )
        version = convert(values["format_version"], Count)
        if version > FORMAT_VERSION:
            raise InputError(
                "run-format-newer",
                "{path} has format version {version}, and this toushi reads up to version "
                "{newest}. Install a newer toushi.",
                path=self.path / CONFIG,
                version=version,
                newest=FORMAT_VERSION,
            )
        return version

    # Files that the model does not need. Damage to them must never keep anyone from the model.

    def read_optional(self, name: str, parse: Callable[[bytes], Parsed]) -> Parsed | None:
        """Return the parsed file, or None if it is missing or damaged."""
        try:
            return parse(self.read(name)) if (self.path / name).exists() else None
        except DAMAGE as error:
            self.report_damage(name, cause_of(error))
            return None

    def read_probe_batch(self) -> Batch | None:
        return self.read_optional(PROBE, _parse_batch)

    def read_example(self) -> Example | None:
        return self.read_optional(EXAMPLE, lambda content: parse(content, Example))

    def read_summary(self) -> Summary | None:
        return self.read_optional(SUMMARY, lambda content: parse(content, Summary))

    def read_log(self) -> list[LogRow]:
        """Return the rows that can be read, without a last one that is still being written."""
        lines = (self.read_optional(METRICS, bytes) or b"").split(b"\n")[:-1]
        rows = []
        for line in lines:
            with suppress(DamagedFile):
                rows.append(parse(line, LogRow))
        if lost := len(lines) - len(rows):
            cause = Message("log-rows-lost", "{count:,} of its rows cannot be read", count=lost)
            self.report_damage(METRICS, cause)
        return rows

    def report_damage(self, name: str, cause: str) -> None:
        """Give one notice for a file, however often it is read."""
        if name not in self._reported_as_damaged:
            warn(
                "optional-file-damaged",
                "{path} is damaged ({cause}). Going on without what is lost.",
                path=self.path / name,
                cause=cause,
            )
        self._reported_as_damaged.add(name)

    # Any file

    def inside(self, name: str) -> Path:
        """Return the file's path. Someone else's run could hold a link to any file of ours."""
        path = self.path / name
        if not path.resolve().is_relative_to(self.path.resolve()):
            raise InputError(
                "link-out-of-run",
                "{path} is a link that leads out of the run. Put the file itself there.",
                path=path,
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

    def write_summary(self, summary: Summary) -> None:
        self.write(SUMMARY, summary.to_bytes())


def _parse_batch(content: bytes) -> Batch:
    tensors = safetensors.torch.load(content)
    names = [str(number) for number in range(len(tensors))]
    require(names and tensors.keys() == set(names), Message("damage-no-batch", "it holds no batch"))
    return tuple(tensors[name] for name in names)
