"""The commands that look inside a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import toushi
from toushi.cli import printing
from toushi.cli.commands import AsJson, Folder, announce_page, load_run
from toushi.config.options import Settings
from toushi.config.settings import SHARED
from toushi.console import printable, show
from toushi.data.readers.text import decode_arguments
from toushi.errors import InputError
from toushi.messages import (
    Message,
    current_language,
    in_language,
    join_sentences,
    listed,
    named,
    say,
)
from toushi.paths import quote_path, user_path


def inspect(
    folder: Folder,
    input: Annotated[str, "One input, as for predict."],
    *,
    output: Annotated[Path, "The HTML file to write. It works offline."],
    without: Annotated[Sequence[str], "Heads to take out: cross.2.3 is layer 2's third."] = (),
    **options: Any,
) -> None:
    """Write a page that shows one prediction from inside.

    Example: toushi inspect runs/zh-en "我有一只猫。" --output page.html
    """
    (text,) = decode_arguments([input])
    run, options = load_run(folder, options)
    run.inspect(text, output, without=without, **options)
    announce_page(output)


def report(
    folder: Folder,
    *,
    output: Annotated[Path | None, "The HTML file to write; by default, the run's own."] = None,
    **options: Any,
) -> None:
    """Write a run's report again, as for another language.

    Example: toushi report runs/zh-en --lang zh
    """
    from toushi.runs.layout import REPORT

    toushi.load(folder, device="cpu", **options).report(output)
    announce_page(output or folder / REPORT)


def trace(
    folder: Annotated[Path | None, "A run folder; without one, a tiny untrained model."] = None,
    input: Annotated[str | None, "One input for the run, as for predict."] = None,
    **options: Any,
) -> None:
    """Print a tiny model's forward pass number by number, or every named value of a run.

    Example: toushi trace
    """
    if folder is None:
        from toushi.inspection.trace import Trace

        return show("\n".join(Trace().lines))
    if input is None:
        raise InputError(
            "trace-needs-input",
            'Give an input too: toushi trace {folder} "INPUT"',
            folder=quote_path(folder),
        )
    from toushi.inspection.inspector import record_pass

    (text,) = decode_arguments([input])
    run = toushi.load(folder, device="cpu", modify=options.pop("modify", None))
    explanation = run.explain(text, **options)
    if not explanation.inputs:
        raise InputError(
            "trace-input-unseen", "The model never sees this input: it is copied, or in the memory."
        )
    rows: dict[str, dict[str, Any]] = {}
    for name, value in record_pass(run.model, explanation).items():
        x = value.float()
        numbers = {"mean": x.mean(), "std": x.std(correction=0), "min": x.min(), "max": x.max()}
        rows[name] = {named("shape"): tuple(x.shape)}
        rows[name] |= {named(key): number.item() for key, number in numbers.items()}
    lines = [
        printing.format_field(stack, " ".join(labels))
        for stack, labels in explanation.labels.items()
    ]
    if len(explanation.passes) > 1:
        say(
            "trace-first-pass",
            "The model runs several times for this input. This is the first: {title}",
            title=explanation.title,
        )
    lines += ["", *printing.format_table(named("name"), rows), ""]
    lines.append(printing.format_field("output", explanation.output))
    show(printable("\n".join(lines)))


def lab(
    name: Annotated[str | None, "Leave it out to list the labs."] = None,
    *,
    output: Annotated[Path | None, "Also write a page with the plots."] = None,
    json: AsJson = False,
    seed: Annotated[int, "Another seed gives other numbers."] = 1,
) -> None:
    """Run a short experiment that shows why a part of the Transformer is there.

    Example: toushi lab masking --output masking.html
    """
    from toushi.devices import using_threads
    from toushi.inspection.words import Words
    from toushi.labs.experiments import LABS, run_lab
    from toushi.runs.outputs import check_output

    lang = "en" if json else None
    if name is None:
        titles = {name: Words("lab", lang)[name] for name in LABS}
        listing = "\n".join(f"{name:<11}{title}" for name, title in titles.items())
        return show(printing.format_json({"labs": titles}) if json else listing)
    if output:
        check_output(user_path(output), "HTML")
    seed = Settings(SHARED, {"seed": seed}).seed
    with using_threads(1):  # the models are too small to gain from threads
        outcome = run_lab(name, seed, lang)
        # JSON is English, so a page in another language needs the lab again.
        is_same = not output or outcome.words.lang == current_language()
        page = (outcome if is_same else run_lab(name, seed)).page()
    if json:
        about = {"lab": name, "seed": seed, "explanation": outcome.explanation}
        curves = {chart.title: chart.lines for chart in outcome.curves}
        show(printing.format_json(about | {"results": outcome.numbers, "curves": curves}))
    else:
        plots = [printing.draw_text_plot(chart) for chart in outcome.curves]
        show("\n\n".join([outcome.title, *plots, outcome.explanation]))
    if output:
        page.save(output)
        announce_page(output)


def doctor(
    target: Annotated[
        str, "A run folder; FILE.py; or FILE.py:NAME, of a class, a function or a model."
    ],
    *,
    kind: Annotated[
        Literal["causal", "encoder", "seq2seq"] | None,
        "Whether it predicts the next token, reads its whole input, or has a source and a target.",
    ] = None,
    vocab_size: Annotated[int | None, "By default, the rows of its embedding."] = None,
    masks: Annotated[
        str | None, "A function, or Python, that makes its masks from src and tgt."
    ] = None,
    pad_id: Annotated[int | Literal["none"] | None, "By default, the id that it masks."] = None,
    layout: Annotated[
        Literal["batch-first", "sequence-first"] | None,
        "Whether ids are (batch, length) or (length, batch).",
    ] = None,
    json: AsJson = False,
    **options: Any,
) -> int:
    """Say why a run, or any PyTorch model of your own, is not learning.

    Example: toushi doctor my_model.py
    """
    from toushi.doctor.conventions import CallOptions
    from toushi.doctor.file import Request, examine_file

    file, colon, name = target.partition(".py:")
    if colon or target.endswith(".py"):
        request = Request(name, kind, vocab_size, CallOptions(masks, pad_id, layout))
        diagnosis = examine_file(user_path(f"{file}.py" if colon else target), request).as_json()
    else:
        diagnosis = toushi.load(target, device="cpu", **options).diagnose()
    text = printable("\n\n".join(map(in_language, _describe_diagnosis(diagnosis))))
    show(printing.format_json(diagnosis) if json else text)
    return 1 if diagnosis["findings"] else 0


def _describe_diagnosis(diagnosis: dict[str, list[Any]]) -> list[Message]:
    """Return a paragraph for each finding, or else the verdict, and one for each note."""

    def describe(entry: dict[str, str]) -> Message:
        return Message(
            "doctor-entry",
            "{code}\n  {evidence}\n  Fix: {fix}",
            code=entry["code"],
            evidence=entry["evidence"],
            fix=entry["fix"],
        )

    verdict = Message("doctor-no-faults", "No faults found.")
    if "checked" in diagnosis:
        codes = listed(diagnosis["checked"])
        checked = Message("doctor-checked", "Checked for: {codes}.", codes=codes)
        verdict = join_sentences([verdict, checked])
    findings = [describe(finding) for finding in diagnosis["findings"]]
    notes = [Message("doctor-note", "Note, {entry}", entry=describe(x)) for x in diagnosis["notes"]]
    return [*(findings or [verdict]), *notes]
