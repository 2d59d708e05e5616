"""The run folder's format. It holds JSON, safetensors and tokenizer files, and never code."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

from toushi.data.batching import Batch
from toushi.errors import InputError
from toushi.settings import Settings
from toushi.tasks import find_task
from toushi.tasks.base import Task
from toushi.tasks.plan import Architecture, Recipe

FORMAT_VERSION = 1
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
METRICS = "metrics.jsonl"
SUMMARY = "summary.json"
REPORT = "report.html"
CHECKPOINTS = "checkpoint"
BASELINE_NOTES = f"{CHECKPOINTS}/baseline.json"
PROBE = f"{CHECKPOINTS}/probe.safetensors"

DAMAGE = (
    OSError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    RuntimeError,
    ArithmeticError,
    SafetensorError,
)


@dataclass(frozen=True)
class Config:
    task: str
    settings: Settings  # what the user asked for
    architecture: Architecture  # these two: what was chosen from that
    recipe: Recipe
    data: list[str]
    valid: list[str]
    fingerprints: dict[str, str]  # of each path above, to notice a change before resuming
    init: str | None = None  # the run or the pretrained model that the first weights came from

    def to_bytes(self) -> bytes:
        values = asdict(self) | {"settings": self.settings.given()}
        return json.dumps({"format_version": FORMAT_VERSION, **values}, indent=2).encode()


@dataclass
class Summary:
    """What the report and the doctor need besides the log."""

    metrics: dict[str, float] = field(default_factory=dict)  # empty until the run has finished
    baselines: dict[str, dict[str, float]] = field(default_factory=dict)
    samples: list[tuple[int, list[str]]] = field(default_factory=list)  # with their steps
    shift: dict[str, int] | None = None  # where the data's two sides slip apart
    overlap: dict[str, int] | None = None  # validation inputs that training has too

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self), ensure_ascii=False, indent=2).encode()


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._last_read = CONFIG

    def check_free(self, overwrite: bool) -> None:
        """Refuse, before any work, a place where a new run would destroy something."""
        if (self.path / CONFIG).is_file() and (self.path / METRICS).is_file():
            if not overwrite:
                raise InputError(
                    f"{self.path} already holds a run. Choose another --out, replace it with "
                    f"--overwrite, or go on with: toushi resume {self.path}"
                )
        else:
            require_empty(self.path)

    def create(
        self,
        config: Config,
        task: Task[Any],
        model: nn.Module,
        summary: Summary,
        samples: tuple[Any, Batch] | None,  # the baselines' notes, and the doctor's batch
    ) -> None:
        files = task.files() | {
            CONFIG: config.to_bytes(),
            WEIGHTS: safetensors.torch.save(weights_of(model)),
            METRICS: b"",
            SUMMARY: summary.to_bytes(),
        }
        if samples is not None:
            files[BASELINE_NOTES] = json.dumps(samples[0], ensure_ascii=False).encode()
            tensors = {str(n): x.contiguous().clone() for n, x in enumerate(samples[1])}
            files[PROBE] = safetensors.torch.save(tensors)
        with whole_folder(self.path) as draft:
            for name, content in files.items():
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).write_bytes(content)

    def open(self) -> tuple[Config, Task[Any], nn.Module]:
        """The run's task, and its model with the best weights."""
        if not (self.path / CONFIG).is_file():
            cause = f"it has no {CONFIG}" if self.path.exists() else "there is no such folder"
            raise InputError(
                f"{self.path} is not a run: {cause}. Give the --out folder of `toushi train`."
            )
        with self._naming_damage():
            config = self._read_config()
            task = find_task(config.task)(config.settings)
            task.restore(self.read)
            weights = safetensors.torch.load_file(self.inside(WEIGHTS))
            # Checked first, so that a wrong size is never allocated.
            if config.architecture.layer_weights() > sum(x.numel() for x in weights.values()):
                raise ValueError(f"it is too small for the model of {CONFIG}")
            self._last_read = CONFIG
            model = task.build_model(config.architecture)
            self._last_read = WEIGHTS
            load_weights(model, weights)
        return config, task, model.eval()

    def baseline_notes(self) -> Any:
        if not (self.path / BASELINE_NOTES).exists():
            return None
        with self._naming_damage():
            return json.loads(self.read(BASELINE_NOTES))

    def probe_batch(self) -> Batch | None:
        if not (self.path / PROBE).exists():
            return None
        with self._naming_damage():
            tensors = safetensors.torch.load(self.read(PROBE))
            return tuple(tensors[str(number)] for number in range(len(tensors)))

    def summary(self) -> Summary:
        if not (self.path / SUMMARY).exists():
            return Summary()
        with self._naming_damage():
            return Summary(**json.loads(self.read(SUMMARY)))

    def write_summary(self, summary: Summary) -> None:
        self.write(SUMMARY, summary.to_bytes())

    def log(self) -> list[dict[str, Any]]:
        """The rows of the log, without a last one that is still being written."""
        with self._naming_damage():
            rows = [json.loads(line) for line in self.read(METRICS).split(b"\n")[:-1]]
            return [
                {key: row[key] for key in ("step", "loss", "lr", "grad_norm")} | row for row in rows
            ]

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
        """Whatever happens meanwhile, the file is either the old one or the whole new one."""
        draft = self.inside(f"{name}.partial")
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path / name)
        finally:
            draft.unlink(missing_ok=True)

    def _read_config(self) -> Config:
        values = json.loads(self.read(CONFIG))
        if "format_version" not in values:
            raise InputError(f"{self.path} is not a run: its {CONFIG} is another program's.")
        if (version := values.pop("format_version")) > FORMAT_VERSION:
            raise InputError(
                f"{self.path / CONFIG} has format version {version}, and this toushi reads up to "
                f"version {FORMAT_VERSION}. Install a newer toushi."
            )
        parts = {"settings": Settings, "architecture": Architecture, "recipe": Recipe}
        return Config(**values | {name: kind(**values[name]) for name, kind in parts.items()})

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
            raise InputError(
                f"{self.path / self._last_read} is missing or damaged ({cause}). "
                "Copy the run again, or train a new one."
            ) from None


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """The model's state on the CPU. A tied weight appears once, under its first name."""
    return {name: value.detach().cpu().contiguous() for name, value in _distinct(model).items()}


def load_weights(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    own = _distinct(model)
    for name in own.keys() | weights.keys():
        if name not in own or name not in weights or own[name].shape != weights[name].shape:
            raise ValueError(f"the weight {name} does not fit the model of {CONFIG}")
        own[name].detach().copy_(weights[name])


def _distinct(model: nn.Module) -> dict[str, Tensor]:
    first_names: dict[int, str] = {}
    state = model.state_dict(keep_vars=True)
    return {name: v for name, v in state.items() if first_names.setdefault(id(v), name) == name}


def require_empty(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not an empty folder. Choose another --out.")


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """A draft folder that replaces `path` once it is complete, and vanishes if it never is."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
            draft = Path(scratch, "new")
            draft.mkdir()
            yield draft
            if not path.exists():
                draft.rename(path)
                return
            # The folder itself stays: it may be a mount point, or a shell's current folder.
            for old in list(path.iterdir()):
                shutil.move(old, Path(scratch, f"old-{old.name}"))
            for new in sorted(draft.iterdir(), key=lambda file: file.name == CONFIG):
                shutil.move(new, path)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror}. Choose another --out."
        ) from None
