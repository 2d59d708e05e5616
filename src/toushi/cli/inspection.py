"""The commands that look inside a model."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from tyro.conf import FlagCreatePairsOff, Positional, arg

from toushi.cli import printing
from toushi.cli.commands import UsesRun
from toushi.cli.parsing import Language, OptionalPath, OptionalText, Subcommand
from toushi.config.options import Settings
from toushi.config.settings import SHARED
from toushi.console import printable, say, show
from toushi.errors import InputError
from toushi.paths import user_path

if TYPE_CHECKING:
    from toushi.api import Diagnosis
    from toushi.inspection.charts import Chart


@dataclass
class Inspect(UsesRun):
    """Write a page that shows one prediction from inside.

    Example: toushi inspect runs/zh-en "我有一只猫。" --output page.html
    """

    input: Positional[str]
    """One input, as for predict."""
    output: Path
    """The HTML file to write. It works offline."""
    lang: Language = None
    """The page's language; by default, the locale's."""
    options_of_task = "predict"

    def run(self, options: dict[str, Any]) -> None:
        from toushi.data.readers.text import decode_arguments

        (text,) = decode_arguments([self.input])
        self.load(options).inspect(text, self.output, lang=self.lang, **options)
        say(f"Wrote {self.output}. Open it in a browser.")


@dataclass
class Trace(Subcommand):
    """Print a tiny model's forward pass number by number, or every named value of a run.

    Example: toushi trace
    """

    folder: Positional[OptionalPath] = None
    """A run folder; without one, a tiny untrained model."""
    input: Positional[OptionalText] = None
    """One input for the run, as for predict."""
    lang: Language = None
    """The explanations' language; by default, the locale's."""

    def run(self, options: dict[str, Any]) -> None:
        if self.folder is None:
            from toushi.inspection import trace

            show("\n".join(trace.Trace(self.lang).lines))
            return
        if self.input is None:
            raise InputError(f'Give an input too: toushi trace {self.folder} "INPUT"')
        from toushi.api import load
        from toushi.data.readers.text import decode_arguments
        from toushi.inspection.inspector import recorded

        run = load(self.folder, device="cpu")
        (text,) = decode_arguments([self.input])
        explanation = run.explain(text)
        rows = {
            name: {
                "shape": str(tuple(x.shape)),
                "mean": x.float().mean().item(),
                "std": x.float().std(correction=0).item(),
                "min": x.float().min().item(),
                "max": x.float().max().item(),
            }
            for name, x in recorded(run.model, explanation).items()
        }
        lines = [f"{stack}: {' '.join(labels)}" for stack, labels in explanation.labels.items()]
        lines += ["", *printing.table("name", rows), "", f"output: {explanation.output}"]
        show(printable("\n".join(lines)))


@dataclass
class Lab(Subcommand):
    """Run a short experiment that shows why a part of the Transformer is there.

    Example: toushi lab masking --output masking.html
    """

    name: Positional[OptionalText] = None
    """scaling, positions, residuals, warmup or masking; without one, they are listed."""
    output: OptionalPath = None
    """Also write a page with the plots."""
    json: FlagCreatePairsOff[bool] = False
    """Print the measurements as one JSON object."""
    seed: int = 1
    lang: Language = None
    """The explanation's language; by default, the locale's."""

    def run(self, options: dict[str, Any]) -> None:
        from toushi.inspection.language import Words
        from toushi.labs.experiments import LABS, run_lab
        from toushi.runs.outputs import check_output
        from toushi.training.hardware import using_threads

        if self.name is None:
            titles = {name: Words("lab", self.lang)[name] for name in LABS}
            listing = "\n".join(f"{name:<11}{title}" for name, title in titles.items())
            show(printing.one_line_json({"labs": titles}) if self.json else listing)
            return
        if self.output:
            check_output(user_path(self.output), "HTML")
        with using_threads(1):  # the models are too small to share out
            outcome = run_lab(self.name, Settings(SHARED, {"seed": self.seed}).seed, self.lang)
        if self.json:
            told = {"lab": self.name, "seed": self.seed, "explanation": outcome.explanation}
            curves = {chart.title: chart.lines for chart in outcome.charts}
            show(printing.one_line_json(told | {"results": outcome.numbers, "curves": curves}))
        else:
            plots = [_text_plot(chart) for chart in outcome.charts]
            show("\n\n".join([outcome.title, *plots, outcome.explanation]))
        if self.output:
            outcome.page().save(self.output)
            say(f"Wrote {self.output}. Open it in a browser.")


@dataclass
class Doctor(Subcommand):
    """Say why a run, or any PyTorch model of your own, is not learning.

    Example: toushi doctor my_model.py:build --kind causal --vocab-size 50
    """

    target: Positional[str]
    """A run folder, or FILE.py:FUNCTION, where FUNCTION() returns a torch.nn.Module."""
    kind: Annotated[Literal["causal", "encoder", "seq2seq"] | None, arg(metavar="KIND")] = None
    """causal or encoder for module(ids), and seq2seq for module(src, tgt)."""
    vocab_size: Annotated[int | None, arg(metavar="N")] = None
    """Its ids run from 1 to below this, and 0 is padding."""
    json: FlagCreatePairsOff[bool] = False
    """Print one JSON object."""

    def run(self, options: dict[str, Any]) -> int:
        diagnosis = self._examine()
        if self.json:
            show(printing.one_line_json(diagnosis))
        else:
            entry = "{code}\n  {evidence}\n  Fix: {fix}"
            findings = [entry.format_map(finding) for finding in diagnosis["findings"]]
            notes = ["Note, " + entry.format_map(note) for note in diagnosis["notes"]]
            show(printable("\n\n".join([*(findings or ["No faults found."]), *notes])))
        return int(bool(diagnosis["findings"]))

    def _examine(self) -> "Diagnosis":
        from toushi.api import diagnose, load
        from toushi.doctor.loading import build_module
        from toushi.training.hardware import using_threads

        file, _, function = self.target.rpartition(":")
        if not file.endswith(".py") and not self.target.endswith(".py"):
            return load(self.target, device="cpu").diagnose()
        if not file.endswith(".py") or self.kind is None or self.vocab_size is None:
            raise InputError(
                "For a model of your own, give all of: FILE.py:FUNCTION "
                "--kind causal|encoder|seq2seq --vocab-size N"
            )
        with redirect_stdout(sys.stderr):  # what the user's code prints is not our result
            module = build_module(user_path(file), function)
            small = (
                sum(p.numel() for p in module.parameters() if not hasattr(p, "materialize")) < 1e6
            )
            with using_threads(1 if small else None):
                return diagnose(module, kind=self.kind, vocab_size=self.vocab_size)


def _text_plot(chart: "Chart") -> str:
    """A row of bars for each line, all on one scale, between its first and last values."""
    lines = chart.drawable()
    values = [y for points in lines.values() for _, y in points]
    low, span = min(values), max(values) - min(values) or 1
    rows = {}
    for name, points in lines.items():
        ys = [points[column * len(points) // 30][1] for column in range(30)]
        first, last = (10**y if chart.log else y for y in (points[0][1], points[-1][1]))
        bars = "".join("▁▂▃▄▅▆▇█"[round(7 * (y - low) / span)] for y in ys)
        rows[name] = {"first": first, f"{chart.x_label} →": bars, "last": last}
    return "\n".join([chart.title, *printing.table("", rows)])
