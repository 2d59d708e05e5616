"""The commands that make and use runs. `toushi` loads torch only when one of them runs."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import toushi
from toushi.cli import printing
from toushi.config.options import Settings
from toushi.config.settings import DEVICE
from toushi.console import show
from toushi.messages import in_language, say
from toushi.messages.language import chosen_language
from toushi.paths import user_path
from toushi.tasks import BUILT_IN

Folder = Annotated[Path, "The run folder."]
NewFolder = Annotated[Path, "The folder to create."]
AsJson = Annotated[bool, "Print JSON."]


def train(
    task: Annotated[str, f"{', '.join(BUILT_IN)}, or your own."],
    data: Annotated[list[Path], "The training files."],
    *,
    out: NewFolder,
    valid: Annotated[Sequence[Path], "Validation files; by default, some data is held out."] = (),
    preset: Annotated[str | None, "auto (the default), tiny, or paper: that of 2017."] = None,
    config: Annotated[Path | None, "TOML settings, which beat the preset and not flags."] = None,
    overwrite: Annotated[bool, "Replace the run that --out already holds."] = False,
    **options: Any,
) -> None:
    """Train a model on your files.

    `toushi train TASK --help` shows only that task's flags.

    Example: toushi train translate pairs.tsv --minutes 5 --out runs/zh-en
    """
    options |= {"started": time.monotonic(), "preset": preset, "config": config}
    toushi.train(task, data, out=out, valid=valid, overwrite=overwrite, **options)


def resume(
    folder: Annotated[Path, "The run folder, or a folder of runs from train --seeds."],
    **options: Any,
) -> None:
    """Continue a run that was stopped, or extend one to a larger total budget.

    Example: toushi resume runs/zh-en --minutes 20
    """
    toushi.resume(folder, **options)


def evaluate(
    folder: Folder,
    data: Annotated[list[Path], "The test files."],
    *,
    json: AsJson = False,
    **options: Any,
) -> None:
    """Score a run on test data, beside simple baselines.

    Example: toushi evaluate runs/zh-en test.tsv
    """
    run, options = load_run(folder, options)
    printing.write_scores(run.evaluate(data, **options), run.info.unit, json)


def translate(
    folder: Folder,
    file: Annotated[Path, "Text, Markdown, HTML, SRT, WebVTT, PO, POT, XLIFF or Word."],
    *,
    output: Annotated[Path, "The file to write, in the same format."],
    review: Annotated[
        Path | None, "Also write an .xlsx sheet to correct, and then to give as --memory."
    ] = None,
    json: Annotated[bool, "Print the summary as JSON, with every segment."] = False,
    **options: Any,
) -> None:
    """Translate a document, and change nothing but its words.

    Example: toushi translate runs/en-zh manual.md --output manual.zh.md --glossary terms.csv
    """
    run, options = load_run(folder, options)
    summary = run.translate(file, output, review=review, **options)
    if json:
        show(printing.format_json(summary))


def learn(
    folder: Folder,
    data: Annotated[list[Path], "The corrections, in any form that `train` reads."],
    *,
    out: NewFolder,
    overwrite: Annotated[bool, "Replace the run that --out already holds."] = False,
    **options: Any,
) -> None:
    """Teach a translator your corrections, and keep what it knows.

    Example: toushi learn runs/en-zh review.xlsx --out runs/next
    """
    run, options = load_run(folder, options)
    run.learn(data, out=out, overwrite=overwrite, **options)


def compare(
    first: Annotated[Path, "A run, or a folder of runs from train --seeds."],
    second: Annotated[Path, "Another, of the same task."],
    data: Annotated[list[Path], "The test files."],
    *,
    output: Annotated[Path | None, "Also write an .html page, with every run's curves."] = None,
    json: AsJson = False,
    **options: Any,
) -> None:
    """Tell whether one run or folder of seeds is really better than another.

    Example: toushi compare runs/old runs/new test.tsv --output page.html
    """
    result = toushi.compare(first, second, data, output=output, **options)
    printing.write_comparison(result, json)
    if output:
        announce_page(output)


def import_model(
    model: Annotated[str, "A Hugging Face name, or a folder with config.json and the weights."],
    *,
    out: NewFolder,
    prefix: Annotated[
        str | None, 'The instruction for a T5, as in "translate English to German: ".'
    ] = None,
    languages: Annotated[str | None, "A translator's source and target, as in en,zh."] = None,
    **options: Any,
) -> None:
    """Load a pretrained Marian, NLLB, M2M100, T5, Llama, GPT-2, BERT or ViT into toushi's layers.

    Example: toushi import distilbert/distilgpt2 --out runs/gpt2
    """
    toushi.import_model(model, out=out, prefix=prefix, languages=languages, **options)


def serve(
    folder: Folder,
    *,
    host: Annotated[str, "0.0.0.0 lets other machines in. There is no password."] = "127.0.0.1",
    port: Annotated[int, "0 takes any free port."] = 8000,
    languages: Annotated[str | None, "A translator's source and target, as in zh,en."] = None,
    allow_origin: Annotated[Sequence[str], "A site whose pages may call the server."] = (),
    corrections: Annotated[
        Path | None, "A .tmx file. Keep corrections there, and learn them."
    ] = None,
    **options: Any,
) -> None:
    """Answer over HTTP, with a page on which to try the run and see its attention.

    Example: toushi serve runs/zh-en
    """
    from toushi.server.app import serve

    run, options = load_run(folder, options)
    serve(run, host, port, chosen_language(), languages, allow_origin, corrections, **options)


def export(
    folder: Folder,
    *,
    format: Annotated[
        Literal["ctranslate2", "gguf", "onnx"], "ctranslate2 and gguf are for runs that write text."
    ],
    out: NewFolder,
    quantization: Annotated[
        Literal["float32", "int8"], "int8 is for ctranslate2 and gguf."
    ] = "float32",
    **options: Any,
) -> None:
    """Write a run in another engine's format.

    Example: toushi export runs/zh-en --format ctranslate2 --out zh-en-ct2
    """
    toushi.load(folder, device="cpu", **options).export(out, format, quantization=quantization)


def datasets(
    name: Annotated[str | None, "The data set to download."] = None,
    *,
    out: Annotated[Path, "The data set gets a folder of its name in here."] = Path("data"),
) -> None:
    """List the public data sets, or download one.

    Example: toushi datasets tatoeba
    """
    from toushi.data.datasets import describe_all, download

    if name is None:
        show(in_language(describe_all()))
    else:
        show("\n".join(map(str, download(name, user_path(out)))))


def load_run(folder: Path, options: dict[str, Any]) -> tuple["toushi.Run", dict[str, Any]]:
    """Open a run with --device, --threads and --modify. Return it and the other options."""
    import torch

    names = [option.name for option in DEVICE]
    machine = Settings(DEVICE, {name: options.get(name) for name in names})
    if machine.threads:
        torch.set_num_threads(machine.threads)
    others = {name: value for name, value in options.items() if name not in names}
    modify = others.pop("modify", None)
    return toushi.load(folder, device=machine.device, modify=modify), others


def announce_page(path: Path) -> None:
    say("wrote-page", "Wrote {path}. Open it in a browser.", path=path)
