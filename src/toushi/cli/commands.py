"""Each command is a dataclass of its arguments. Heavy imports wait until it runs."""

import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, cast

from tyro.conf import FlagCreatePairsOff, Positional, Suppress

from toushi.cli import printing
from toushi.config.options import Options, flag
from toushi.config.settings import (
    BudgetSettings,
    DataSettings,
    EvaluateOptions,
    ForecastSettings,
    ImageSettings,
    LearningSettings,
    MachineSettings,
    ModelSettings,
    PredictOptions,
    StartSettings,
)
from toushi.console import say, show
from toushi.errors import InputError
from toushi.paths import user_path

if TYPE_CHECKING:
    from toushi.api import Run

STANDARD_INPUT = 0  # its file descriptor


class Command(Protocol):
    def run(self) -> int | None:
        """Returns the exit status, if it is not 0."""


@dataclass
class Demo:
    """Train a small translator on a synthetic grammar, in about a minute.

    Example: toushi demo
    """

    out: Path | None = None
    """The run folder to create; by default runs/demo, or the next free name."""
    device: str | None = None
    """auto, cpu, mps, cuda or cuda:N."""

    def run(self) -> None:
        from toushi.cli.demo import run_demo

        run_demo(self.out, self.device)


@dataclass
class Train:
    """Train a model on your files.

    Example: toushi train translate pairs.tsv --minutes 5 --out runs/zh-en
    """

    task: Positional[str]
    """translate, lm, tag, forecast, image or image-text."""
    data: Positional[list[Path]]
    """The training files."""
    out: Path
    """The run folder to create."""
    valid: list[Path] = field(default_factory=list)
    """Validation files; by default, part of the training data is held out."""
    preset: str | None = None
    """auto (the default), tiny, or paper: the base model and recipe of 2017."""
    config: Path | None = None
    """A TOML file of settings. A flag beats the file, which beats the preset."""
    overwrite: FlagCreatePairsOff[bool] = False
    """Replace the run that --out already holds."""
    budget: BudgetSettings = field(default_factory=BudgetSettings)
    start: StartSettings = field(default_factory=StartSettings)
    reading: DataSettings = field(default_factory=DataSettings)
    forecasting: ForecastSettings = field(default_factory=ForecastSettings)
    pictures: ImageSettings = field(default_factory=ImageSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    learning: LearningSettings = field(default_factory=LearningSettings)
    machine: MachineSettings = field(default_factory=MachineSettings)
    typed: Suppress[Sequence[str]] = ()

    def run(self) -> None:
        began = time.monotonic()
        from toushi.api import start_training

        groups = [group for group in vars(self).values() if isinstance(group, Options)]
        settings = {name: value for group in groups for name, value in group.given().items()}
        for name, value in (item for group in groups for item in vars(group).items()):
            if {flag(name), flag(f"no_{name}")} & {word.replace("_", "-") for word in self.typed}:
                settings[name] = value  # a switch that is typed beats the file, even at its default
        files = self.data, self.out, self.valid
        start_training(self.task, *files, self.preset, self.config, self.overwrite, settings, began)


@dataclass
class Resume:
    """Go on with a run that was stopped, or extend one to a larger total budget.

    Example: toushi resume runs/zh-en --minutes 20
    """

    folder: Positional[Path]
    """The run folder."""
    budget: BudgetSettings = field(default_factory=BudgetSettings)
    device: str | None = None
    """auto, cpu, mps, cuda or cuda:N; by default, as the run was started."""
    threads: int | None = None
    """CPU threads."""

    def run(self) -> None:
        from toushi.api import resume

        resume(self.folder, device=self.device, threads=self.threads, **self.budget.given())


@dataclass
class UsesRun:
    folder: Positional[Path]
    """The run folder."""
    device: str | None = field(default=None, kw_only=True)
    """auto, cpu, mps, cuda or cuda:N."""
    threads: int | None = field(default=None, kw_only=True)
    """CPU threads."""

    def load(self) -> "Run":
        import torch

        from toushi.api import load

        if threads := MachineSettings(threads=self.threads).threads:
            torch.set_num_threads(threads)
        return load(self.folder, device=self.device)


@dataclass
class Predict(UsesRun):
    """Give a run some inputs, and print one output for each.

    Example: toushi predict runs/zh-en "我有一只猫。"
    """

    inputs: Positional[list[str]] = field(default_factory=list)
    """The inputs; without any, the lines of --input or of standard input."""
    input: Path | None = None
    """A file with one input on each line."""
    output: Path | None = None
    """Write to this file in place of standard output."""
    json: FlagCreatePairsOff[bool] = False
    """Print one JSON object for each input."""
    search: PredictOptions = field(default_factory=PredictOptions)

    def run(self) -> None:
        if self.inputs and self.input:
            raise InputError("Give inputs as arguments or with --input, but not both.")
        self.output = self.output and user_path(self.output)
        run = self.load()
        batches = self._sparing_inputs(run, self.output) if self.output else self._batches()
        if run._streams and sys.stdout.isatty() and not (self.json or self.output):
            lines = chain.from_iterable(batches)
            printing.write_streams(run._stream(line, self.search) for line in lines)
        else:
            predictions = run._predictions(batches, self.search, keep_going=True)
            printing.write_predictions(predictions, self.output, self.json)

    def _batches(self) -> Iterator[list[str]]:
        from toushi.api import INPUTS_AT_ONCE
        from toushi.data.readers.text import arriving_lines, decode_arguments, read_lines
        from toushi.data.sampling import chunks

        if self.inputs:
            yield from chunks(decode_arguments(self.inputs), INPUTS_AT_ONCE)
        elif self.input:
            on_screen = sys.stdout.isatty() and not self.output  # the results show the progress
            yield from chunks(read_lines(user_path(self.input), quiet=on_screen), INPUTS_AT_ONCE)
        else:
            if sys.stdin.isatty():
                say("Type one input on each line. Ctrl-D (on Windows, Ctrl-Z) ends.")
            for lines in arriving_lines(cast(BufferedReader, sys.stdin.buffer), "standard input"):
                yield from chunks(lines, INPUTS_AT_ONCE)

    def _sparing_inputs(self, run: "Run", output: Path) -> Iterator[list[str]]:
        from toushi.runs.outputs import check_output, require_separate

        format = "JSON Lines" if self.json else run._task.output_format
        source = user_path(self.input) if self.input else STANDARD_INPUT
        check_output(output, format, [] if self.inputs else [source])

        def checked(lines: list[str]) -> list[str]:
            require_separate(output, (file for line in lines for file in run._files_named(line)))
            return lines

        return map(checked, self._batches())


@dataclass
class Evaluate(UsesRun):
    """Score a run on test data, beside simple baselines.

    Example: toushi evaluate runs/zh-en test.tsv
    """

    data: Positional[list[Path]]
    """The test files."""
    json: FlagCreatePairsOff[bool] = False
    """Print one JSON object."""
    scoring: EvaluateOptions = field(default_factory=EvaluateOptions)

    def run(self) -> None:
        run = self.load()
        result = run.evaluate(self.data, **self.scoring.given())
        printing.write_scores(result, run._task.unit, self.json)


@dataclass
class Import:
    """Load a pretrained GPT-2, BERT or ViT into toushi's own layers, as a run.

    Example: toushi import distilbert/distilgpt2 --out runs/gpt2
    """

    model: Positional[str]
    """A Hugging Face name, or a folder with config.json and model.safetensors."""
    out: Path
    """The run folder to create."""
    device: str | None = None
    """auto, cpu, mps, cuda or cuda:N."""

    def run(self) -> None:
        from toushi.api import import_model

        import_model(self.model, out=self.out, device=self.device)


@dataclass
class Serve(UsesRun):
    """Answer over HTTP, with a page on which to try the run and see its attention.

    Example: toushi serve runs/zh-en
    """

    host: str = "127.0.0.1"
    """0.0.0.0 lets other machines in. There is no password."""
    port: int = 8000
    """0 takes any free port."""
    lang: Literal["en", "zh"] | None = None
    """The page's language; by default, the locale's."""

    def run(self) -> None:
        from toushi.server.app import serve

        serve(self.load(), self.host, self.port, self.lang)


@dataclass
class Export:
    """Write a run in another engine's format.

    Example: toushi export runs/zh-en --format ctranslate2 --out zh-en-ct2
    """

    folder: Positional[Path]
    """The run folder."""
    format: Literal["ctranslate2", "onnx"]
    """ctranslate2 for translate and lm; onnx for tag, image and forecast."""
    out: Path
    """The folder to create."""
    quantization: Literal["float32", "int8"] = "float32"
    """ctranslate2: int8 makes the weights a quarter of the size."""

    def run(self) -> None:
        from toushi.api import load

        load(self.folder, device="cpu").export(
            self.out, self.format, quantization=self.quantization
        )


@dataclass
class Datasets:
    """List the public data sets, or download one.

    Example: toushi datasets tatoeba
    """

    name: Positional[str | None] = None
    """The data set to download."""
    out: Path = Path("data")
    """The data set gets a folder of its name in here."""

    def run(self) -> None:
        from toushi.data import datasets

        if self.name is None:
            show(datasets.describe_all())
        else:
            show("\n".join(map(str, datasets.download(self.name, user_path(self.out)))))
