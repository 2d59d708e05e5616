"""The Python interface: `train`, `resume`, `load` and the `Run` that they return."""

import copy
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from toushi.comparison import compared
from toushi.config.options import Settings
from toushi.config.presets import merge_settings
from toushi.config.settings import BUDGET, DEVICE
from toushi.data.readers.input_tables import InputTable
from toushi.data.sampling import chunks
from toushi.doctor.conventions import CallOptions
from toushi.doctor.model import examine_model
from toushi.doctor.run import examine_run
from toushi.errors import InputError, unknown
from toushi.inspection.heads import find_heads, without_heads
from toushi.inspection.inspector import Removal, inspector_page
from toushi.inspection.introduction import Introduction, introduce_run
from toushi.inspection.pages import Page
from toushi.inspection.report import write_report
from toushi.inspection.timelines import plot_timelines
from toushi.messages import counted, muted, say
from toushi.models.outputs import Outcomes, Prediction, Reply, device_of, notice_kind
from toushi.paths import PathLike, expanded, user_path
from toushi.pretrained.importing import import_run
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config
from toushi.runs.outputs import check_output, files_read
from toushi.runs.table_outputs import TABLE_ENDINGS, is_table_output, write_answered_table
from toushi.tasks import find_task, known_options, options_for, settings_for
from toushi.tasks.abilities import (
    Conversing,
    Inspectable,
    Plottable,
    Streamable,
    Translating,
    WordEncoder,
    tasks_with,
)
from toushi.tasks.base import Task
from toushi.tasks.explanation import Explanation
from toushi.tasks.reading import encoding_keyword, read_data
from toushi.tasks.registry import TaskClass
from toushi.training import launch
from toushi.training.baselines import score_baselines, warn_if_beaten
from toushi.training.hardware import choose_device, forked_rng

Paths = PathLike | Sequence[PathLike]
Messages = Sequence[Mapping[str, Any]]
Diagnosis = dict[str, list[dict[str, str]]]

INPUTS_AT_ONCE = 2000
NOTICES_OF_A_KIND = 20  # the rest are counted


class RunInfo(NamedTuple):
    """What a program needs to know to put a run before a user."""

    unit: str  # what a score counts
    upload: str | None  # if an input is a path: ".csv", or "image/*"
    asks: bool  # whether a tab and a question follow that path
    output_format: str  # of `Prediction.text`: "text" or "CSV"
    streams: bool  # whether it has `Run.stream`
    translates: bool = False  # whether it has `Run.translate`
    languages: tuple[str, ...] = ()  # of source and target, if its data named them
    converses: bool = False  # whether it has `Run.chat`
    plots: bool = False  # whether it has `Run.plot`

    def files_named(self, text: str) -> list[Path]:
        names = {text.strip(), text.strip().partition("\t")[0].strip()}
        return [expanded(name) for name in names] if self.upload else []


class Run:
    """A trained model, with all that it needs to turn raw inputs into outputs."""

    path: Path
    model: nn.Module

    def __init__(
        self, path: PathLike, device: str | None = None, task: "TaskClass | None" = None
    ) -> None:
        self.path = user_path(path)
        self._folder = RunFolder(self.path, task and _require_task_class(task))
        with forked_rng():  # building a model draws initial weights
            self._config, self._task, model = self._folder.open()
        self.model = model.to(choose_device(device))
        self.task_class = type(self._task)
        self.info = _describe(self._task)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, task={self.task!r})"

    @property
    def task(self) -> str:
        return self._task.name

    def predict(self, inputs: Iterable[PathLike], **options: Any) -> list[Any]:
        """One output for each input. The options are the flags of `toushi predict`.

        With `n_best`, each output is a list of `{"output": ..., "score": ...}`, best first.
        """
        several = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        batches = chunks((os.fspath(item) for item in several), INPUTS_AT_ONCE)
        found = self.predictions(batches, **options)
        return [one.output if one.n_best is None else one.n_best for one in found]

    def predict_table(
        self, file: PathLike, output: PathLike, *, columns: str | int | None = None, **options: Any
    ) -> None:
        """Write a table's rows to a .csv, .tsv or .xlsx file, each with its answer beside it.

        `columns` picks the column of the inputs, by name or by number from 1.
        """
        chosen = settings_for(self.task_class, "predict", options)
        target = user_path(output)
        if not is_table_output(target):
            raise InputError(f"{target}: end a table's name with {', '.join(TABLE_ENDINGS)}.")
        check_output(target, "a table", [user_path(file), *files_read(chosen)], TABLE_ENDINGS)
        table = self.open_table(file, columns=columns, encoding=chosen.encoding)
        rows, rows_to_answer = tee(table.rows())  # the second is one batch ahead at most
        batches = chunks(map(table.input_of, rows_to_answer), INPUTS_AT_ONCE)
        answered = zip(rows, self.predictions(batches, **options), strict=True)
        write_answered_table(target, table.names, answered)

    def open_table(
        self, file: PathLike, *, columns: str | int | None = None, encoding: str | None = None
    ) -> InputTable:
        """Find the column of a table that has this run's inputs."""
        if self.info.upload:
            raise InputError(
                f"The inputs of a '{self.task}' run are paths, and not a table's column. Give "
                "--input a file with one on each line, and no --columns."
            )
        usual = (self._config.settings.columns or "").replace("，", ",").partition(",")[0].strip()
        source = self._task.source_side()
        column = None if columns is None else str(columns)
        return InputTable(user_path(file), column, usual=usual, source=source, encoding=encoding)

    def evaluate(self, *data: Paths, **options: Any) -> dict[str, Any]:
        """The object that `toushi evaluate --json` prints."""
        examples, chosen = self._test_data(data, options)
        with torch.inference_mode():
            scores = self._task.evaluate(self.model.eval(), examples, chosen)
        device = device_of(self.model)
        baselines = score_baselines(
            self._folder, self._config, self._task, examples, chosen, device
        )
        warn_if_beaten(self._task, scores.metrics, baselines)
        return {
            "task": self.task,
            "count": scores.count,
            "metrics": scores.metrics,
            "baselines": baselines,
            **scores.details,
        }

    def translate(self, file: PathLike, output: PathLike, **options: Any) -> dict[str, Any]:
        """Write a document's translation, in its format. Returns the summary that is printed."""
        from toushi.documents.translating import translate_document

        if not self.info.translates:
            able = tasks_with(Translating)
            raise InputError(f"A '{self.task}' run cannot translate a document; a {able} run can.")
        chosen = settings_for(self.task_class, "predict", options)
        if chosen.raw or chosen.n_best:
            raise InputError("--raw and --n-best do not apply to a document. Leave them out.")
        predict = partial(self._answers, options=chosen, keep_going=False)
        source, target = user_path(file), user_path(output)
        language = self.info.languages[1] if self.info.languages else ""
        return translate_document(
            source, target, predict, language, files_read(chosen), chosen.encoding
        )

    def encode(self, texts: Iterable[str]) -> list[Tensor]:
        """For each text, the encoder's vector for each of its words: (words, width)."""
        if not isinstance(self._task, WordEncoder):
            able = tasks_with(WordEncoder)
            raise InputError(f"A '{self.task}' run has no vector for each word; a {able} run does.")
        several = [texts] if isinstance(texts, str) else [*texts]
        with torch.no_grad():
            return self._task.encode(self.model.eval(), several)

    def inspect(
        self,
        input: PathLike,
        output: PathLike | None = None,
        *,
        lang: str | None = None,
        title: str | None = None,  # shown in place of the input
        without: Iterable[str] = (),  # heads to take out, as in "cross.2.3"
        **options: Any,
    ) -> Page:
        """A page that shows one prediction from inside. A notebook displays it."""
        text = os.fspath(input)
        if output is not None:
            read = files_read(settings_for(self.task_class, "predict", options))
            check_output(user_path(output), "HTML", [*self.info.files_named(text), *read])
        removal = None
        if heads := find_heads(self.model, [without] if isinstance(without, str) else without):
            with muted():
                removal = Removal(
                    [head.name for head in heads], self.explain(text, **options).output
                )
        with without_heads(self.model, heads):
            explanation = self.explain(text, **options)
            page = inspector_page(self.model, title or text, explanation, lang, removal)
        if removal:
            say(f"With every head: {removal.before}\nWithout those:   {explanation.output}")
        if output is not None:
            page.save(output)
        return page

    @torch.inference_mode()
    def plot(
        self,
        inputs: Paths,
        output: PathLike | None = None,
        *,
        lang: str | None = None,
        encoding: str | None = None,
    ) -> Page:
        """History, forecast and band for each series. `output` ends with .html or .svg."""
        if not isinstance(self._task, Plottable):
            raise InputError(
                f"A '{self.task}' run draws no chart; a {tasks_with(Plottable)} run does."
            )
        chosen = settings_for(self.task_class, "predict", {"encoding": encoding})
        keyword = encoding_keyword(self._task, self._task.timelines, chosen.encoding)
        draw = partial(self._task.timelines, self.model.eval(), **keyword)
        return plot_timelines(draw, _paths(inputs), output, lang)

    def introduction(self, lang: str = "en") -> Introduction:
        """Its validation scores with a sentence on them, and an input to try."""
        return introduce_run(self._folder, lang)

    def diagnose(self) -> Diagnosis:
        """The object that `toushi doctor RUN --json` prints."""
        return examine_run(self._folder).as_json()

    def export(
        self, out: PathLike, format: str = "ctranslate2", *, quantization: str = "float32"
    ) -> None:
        """Write the model to a new folder in another engine's format."""
        folder, architecture = user_path(out), self._config.architecture
        if format == "ctranslate2":
            from toushi.export.ctranslate2 import export_ctranslate2

            export_ctranslate2(self._task, self.model, architecture, folder, quantization)
        elif format == "gguf":
            from toushi.export.gguf import FILE, export_gguf

            export_gguf(self._task, self.model, architecture, folder, quantization)
            return say(f"Wrote {folder / FILE}. Try: llama-server -m {folder / FILE}")
        elif format != "onnx":
            raise unknown("format", format, ["ctranslate2", "gguf", "onnx"])
        elif quantization != "float32":
            raise InputError("--quantization is for CTranslate2 and GGUF. Leave it out.")
        else:
            from toushi.export.onnx import export_onnx

            export_onnx(self._task, copy.deepcopy(self.model).cpu(), folder)
        say(f"Wrote {folder}. Its example.py shows how to use it without toushi.")

    @torch.no_grad()
    def explain(self, input: PathLike, **options: Any) -> Explanation:
        """One prediction, with the `inputs` that `model` took and a name for each position."""
        if not isinstance(self._task, Inspectable):
            raise InputError(f"The task '{self.task}' cannot be inspected: it has no `explain`.")
        if not (text := os.fspath(input)).strip() and self._task.traits.reads_a_source:
            raise InputError("The input is blank. Give one as for `toushi predict`.")
        chosen = settings_for(self.task_class, "predict", options)
        explanation = self._task.explain(self.model.eval(), text, chosen)
        for notice in explanation.notices:
            say(notice)
        return explanation

    @torch.inference_mode()
    def stream(self, text: str, **options: Any) -> Iterator[str]:
        """One prediction's text, in parts as they come."""
        if not isinstance(self._task, Streamable):
            raise InputError(f"The task '{self.task}' gives its outputs whole. Use `predict`.")
        chosen = settings_for(self.task_class, "predict", options)
        yield from self._task.stream(self.model.eval(), text, chosen)

    def chat(self, messages: Messages, **options: Any) -> str:
        """The answer to a conversation: `[{"role": "user", "content": "Hello"}]`."""
        return "".join(self.reply(messages, **options).parts)

    def reply(self, messages: Messages, *, forget: bool = False, **options: Any) -> Reply:
        """That answer, in parts as they come. With `forget`, the oldest turns make room for it."""
        if not isinstance(self._task, Conversing):
            raise InputError(
                f"A '{self.task}' run holds no conversation; a {tasks_with(Conversing)} run does."
            )
        chosen = settings_for(self.task_class, "predict", options)
        return self._task.reply(self.model.eval(), messages, chosen, forget)

    def predictions(
        self, batches: Iterable[list[str]], *, keep_going: bool = False, **options: Any
    ) -> Iterator[Prediction]:
        """With their details, a batch at a time, so that any number takes the same memory."""
        chosen = settings_for(self.task_class, "predict", options)
        done, noticed = 0, Counter[str]()
        for batch in batches:
            predictions = self._answers(
                batch, chosen, keep_going and bool(self._task.traits.upload)
            )
            for number, prediction in enumerate(predictions, done + 1):
                if prediction.refused:
                    say(f"Input {number}: {prediction.error}")
                for notice in prediction.notices:
                    noticed[kind := notice_kind(notice)] += 1
                    if noticed[kind] <= NOTICES_OF_A_KIND:
                        say(f"Input {number}: {notice}.")
                yield prediction
            done += len(batch)
        for kind, count in noticed.items():
            if count > NOTICES_OF_A_KIND:
                say(f"And {counted(count - NOTICES_OF_A_KIND, 'more input')}: {kind}.")

    def _test_data(self, data: Sequence[Paths], options: dict[str, Any]) -> tuple[Any, Settings]:
        chosen = settings_for(self.task_class, "evaluate", options)
        if not (paths := [path for item in data for path in _paths(item)]):
            raise InputError("Name the file or files to evaluate on.")
        columns = chosen.columns or self._config.settings.columns
        return read_data(self._task, paths, columns, chosen.encoding, training=False), chosen

    @torch.inference_mode()
    def _outcomes(self, data: Sequence[Paths], options: dict[str, Any]) -> Outcomes:
        return self._task.outcomes(self.model.eval(), *self._test_data(data, options))

    @torch.inference_mode()
    def _answers(self, batch: list[str], options: Settings, keep_going: bool) -> list[Prediction]:
        """With `keep_going`, an input that is refused gets a blank output and an `error`."""
        try:
            return self._task.predict(self.model.eval(), batch, options)
        except InputError as error:
            if not keep_going:
                raise
            self._task.predict(self.model, [], options)  # raises if no input is to blame
            if len(batch) == 1:
                return [Prediction(None, "", refused=True, error=error.message)]
        halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        return [one for half in halves for one in self._answers(half, options, keep_going)]


def train(
    task: str | type[Task[Any]],
    *data: Paths,
    out: PathLike,
    valid: Paths | None = None,
    preset: str | None = None,
    config: PathLike | None = None,
    overwrite: bool = False,
    started: float | None = None,  # the `time.monotonic()` from which `minutes` count, if not now
    **settings: Any,
) -> Run:
    """Train a model on `data` and save it in `out`. The keywords are the command's flags."""
    started = time.monotonic() if started is None else started
    kind = find_task(task) if isinstance(task, str) else _require_task_class(task)
    accepted = {option.name for option in options_for(kind, "train")}
    file = user_path(config) if config else None
    values = merge_settings(preset, file, settings, known_options(kind, "train"), accepted)
    chosen, folder = settings_for(kind, "train", values), RunFolder(user_path(out), kind)
    paths = [path for item in data for path in _paths(item)]
    launch.start(kind(chosen), paths, _paths(valid or []), folder, overwrite, _report, started)
    return Run(out, chosen.device, kind)


def resume(path: PathLike, *, task: "TaskClass | None" = None, **settings: Any) -> Run:
    """Go on from a run's last checkpoint.

    `minutes`, `epochs` or `steps` sets a new total. `device` and `threads` hold for this time.
    `task` is as for `load`.
    """
    changes = Settings([*BUDGET, *DEVICE], settings)
    folder = RunFolder(user_path(path), task and _require_task_class(task))
    launch.resume(folder, changes, _report, time.monotonic())
    return Run(path, changes.device, task)


def load(path: PathLike, *, device: str | None = None, task: "TaskClass | None" = None) -> Run:
    """Open a run folder. The model goes to `device`, or else to a GPU if there is one.

    `task` is the class of your own that made the run. It is trusted.
    """
    return Run(path, device, task)


def compare(
    first: Run | PathLike, second: Run | PathLike, *data: Paths, **options: Any
) -> dict[str, Any]:
    """The object that `toushi compare --json` prints. The options are those of `evaluate`."""
    runs = [run if isinstance(run, Run) else Run(run) for run in (first, second)]
    if runs[0].task != runs[1].task:
        raise InputError(f"A '{runs[0].task}' run cannot be compared with a '{runs[1].task}' run.")
    a, b = (run._outcomes(data, options) for run in runs)
    names = [str(run.path) for run in runs]
    result = compared(a, b, runs[0]._task.lower_is_better)
    better = None if result["better"] is None else names[result["better"]]
    return {"task": runs[0].task, "runs": names, **result, "better": better}


def import_model(model: PathLike, *, out: PathLike, device: str | None = None) -> Run:
    """Make a run of a pretrained model, given its Hugging Face name or its folder."""
    folder = RunFolder(user_path(out))
    device = str(choose_device(device))
    with forked_rng():
        write_report(folder, import_run(os.fspath(model), folder))
    return Run(out, device)


def diagnose(
    model: nn.Module,
    *,
    kind: str,
    vocab_size: int,
    masks: Callable[..., Any] | str | None = None,  # from the ids, what else `forward` takes
    pad_id: int | Literal["none"] | None = None,
    layout: Literal["batch-first", "sequence-first"] | None = None,
) -> Diagnosis:
    """Probe any module for the faults of docs/troubleshooting.md, and leave it as it was.

    `kind` is "causal" or "encoder" for `model(ids)`, and "seq2seq" for `model(src, tgt)`. What
    the last three leave out is found from the model.
    """
    return examine_model(model, kind, vocab_size, CallOptions(masks, pad_id, layout)).as_json()


def _require_task_class(task: Any) -> TaskClass:
    if not (isinstance(task, type) and issubclass(task, Task) and hasattr(task, "name")):
        raise InputError(f"{task!r} is not a subclass of toushi.Task with a `name`.")
    return task


def _describe(task: Task[Any]) -> RunInfo:
    return RunInfo(
        task.unit,
        task.traits.upload,
        task.takes_a_question(),
        task.traits.output_format,
        streams=isinstance(task, Streamable),
        translates=isinstance(task, Translating),
        languages=(*task.language_pair(),) if isinstance(task, Translating) else (),
        converses=isinstance(task, Conversing),
        plots=isinstance(task, Plottable),
    )


def _report(folder: RunFolder, config: Config, over: bool) -> None:
    findings = examine_run(folder, quick=True).as_json()["findings"] if over else []
    for finding in findings:
        say("Doctor, {code}: {evidence}\n  Fix: {fix}".format_map(finding))
    write_report(folder, config, findings)


def _paths(paths: Paths) -> list[Path]:
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [user_path(path) for path in several]
