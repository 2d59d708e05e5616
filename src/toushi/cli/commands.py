"""The commands that make and use runs."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from tyro.conf import FlagCreatePairsOff, Positional

from toushi.cli import printing
from toushi.cli.parsing import Language, OptionalPath, OptionalText, Subcommand
from toushi.config.options import Settings
from toushi.config.settings import BUDGET, DEVICE
from toushi.console import say, show
from toushi.errors import InputError
from toushi.paths import user_path

if TYPE_CHECKING:
    from toushi.api import Run

STANDARD_INPUT = 0  # its file descriptor


@dataclass
class Demo(Subcommand):
    """Train a small translator on a synthetic grammar, in about a minute.

    Example: toushi demo
    """

    out: OptionalPath = None
    """The run folder to create; by default runs/demo, or the next free name."""
    options = DEVICE[:1]

    def run(self, options: dict[str, Any]) -> None:
        from toushi.cli.demo import run_demo

        run_demo(self.out, options.get("device"))


@dataclass
class Train(Subcommand):
    """Train a model on your files.

    Example: toushi train translate pairs.tsv --minutes 5 --out runs/zh-en
    """

    task: Positional[str]
    """translate, lm, tag, forecast, image, image-text, or an installed one. Name it before --help
    to see only its flags."""
    data: Positional[list[Path]]
    """The training files."""
    out: Path
    """The run folder to create."""
    valid: list[Path] = field(default_factory=list)
    """Validation files; by default, part of the training data is held out."""
    preset: OptionalText = None
    """auto (the default), tiny, or paper: the base model and recipe of 2017."""
    config: OptionalPath = None
    """A TOML file of settings. A flag beats the file, which beats the preset."""
    overwrite: FlagCreatePairsOff[bool] = False
    """Replace the run that --out already holds."""
    options_of_task = "train"

    def run(self, options: dict[str, Any]) -> None:
        started = time.monotonic()
        from toushi.api import train

        given = {name: getattr(self, name) for name in ("valid", "preset", "config", "overwrite")}
        train(self.task, self.data, out=self.out, started=started, **given, **options)


@dataclass
class Resume(Subcommand):
    """Go on with a run that was stopped, or extend one to a larger total budget.

    Example: toushi resume runs/zh-en --minutes 20
    """

    folder: Positional[Path]
    """The run folder."""
    options = (*BUDGET, *DEVICE)

    def run(self, options: dict[str, Any]) -> None:
        from toushi.api import resume

        resume(self.folder, **options)


@dataclass
class UsesRun(Subcommand):
    folder: Positional[Path]
    """The run folder."""
    options = DEVICE

    def load(self, options: dict[str, Any]) -> "Run":
        """Takes the device and the threads out of `options`."""
        import torch

        from toushi.api import load

        machine = Settings(DEVICE, {o.name: options.pop(o.name, None) for o in DEVICE})
        if machine.threads:
            torch.set_num_threads(machine.threads)
        return load(self.folder, device=machine.device)


@dataclass
class Predict(UsesRun):
    """Give a run some inputs, and print one output for each.

    Example: toushi predict runs/zh-en "我有一只猫。"
    """

    inputs: Positional[list[str]] = field(default_factory=list)
    """The inputs; without any, the lines of --input or of standard input."""
    input: OptionalPath = None
    """A file with one input on each line."""
    output: OptionalPath = None
    """Write to this file in place of standard output."""
    json: FlagCreatePairsOff[bool] = False
    """Print one JSON object for each input."""
    options_of_task = "predict"

    def run(self, options: dict[str, Any]) -> None:
        if self.inputs and self.input:
            raise InputError("Give inputs as arguments or with --input, but not both.")
        self.output = self.output and user_path(self.output)
        run = self.load(options)
        batches = self._sparing_inputs(run, self.output) if self.output else self._batches()
        if run.info.streams and sys.stdout.isatty() and not (self.json or self.output):
            lines = chain.from_iterable(batches)
            printing.write_streams(run.stream(line, **options) for line in lines)
        else:
            predictions = run.predictions(batches, keep_going=True, **options)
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

        format = "JSON Lines" if self.json else run.info.output_format
        source = user_path(self.input) if self.input else STANDARD_INPUT
        check_output(output, format, [] if self.inputs else [source])

        def checked(lines: list[str]) -> list[str]:
            require_separate(
                output, (file for line in lines for file in run.info.files_named(line))
            )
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
    options_of_task = "evaluate"

    def run(self, options: dict[str, Any]) -> None:
        run = self.load(options)
        result = run.evaluate(self.data, **options)
        printing.write_scores(result, run.info.unit, self.json)


@dataclass
class Import(Subcommand):
    """Load a pretrained GPT-2, BERT or ViT into toushi's own layers, as a run.

    Example: toushi import distilbert/distilgpt2 --out runs/gpt2
    """

    model: Positional[str]
    """A Hugging Face name, or a folder with config.json and model.safetensors."""
    out: Path
    """The run folder to create."""
    options = DEVICE[:1]

    def run(self, options: dict[str, Any]) -> None:
        from toushi.api import import_model

        import_model(self.model, out=self.out, **options)


@dataclass
class Serve(UsesRun):
    """Answer over HTTP, with a page on which to try the run and see its attention.

    Example: toushi serve runs/zh-en
    """

    host: str = "127.0.0.1"
    """0.0.0.0 lets other machines in. There is no password."""
    port: int = 8000
    """0 takes any free port."""
    lang: Language = None
    """The page's language; by default, the locale's."""

    def run(self, options: dict[str, Any]) -> None:
        from toushi.server.app import serve

        serve(self.load(options), self.host, self.port, self.lang)


@dataclass
class Export(Subcommand):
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

    def run(self, options: dict[str, Any]) -> None:
        from toushi.api import load

        load(self.folder, device="cpu").export(
            self.out, self.format, quantization=self.quantization
        )


@dataclass
class Datasets(Subcommand):
    """List the public data sets, or download one.

    Example: toushi datasets tatoeba
    """

    name: Positional[OptionalText] = None
    """The data set to download."""
    out: Path = Path("data")
    """The data set gets a folder of its name in here."""

    def run(self, options: dict[str, Any]) -> None:
        from toushi.data import datasets

        if self.name is None:
            show(datasets.describe_all())
        else:
            show("\n".join(map(str, datasets.download(self.name, user_path(self.out)))))
