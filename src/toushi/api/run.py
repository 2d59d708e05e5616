"""`Run`: a trained model, with a method for each command that uses one."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from toushi.api.exporting import export_model
from toushi.api.info import RunInfo, describe_task
from toushi.api.language import takes_lang, using_language
from toushi.api.learner import Learner
from toushi.api.predictor import Messages, Predictor, split_into_batches
from toushi.api.reporting import rewrite_report
from toushi.api.tables import answer_table, open_input_table
from toushi.config.options import Settings
from toushi.config.settings import LEARNING
from toushi.data.readers.input_tables import InputTable
from toushi.data.readers.sides import Side
from toushi.devices import choose_device, forked_rng
from toushi.doctor.run import examine_run
from toushi.errors import InputError
from toushi.inspection.introduction import Introduction, introduce_run
from toushi.inspection.pages import Page
from toushi.inspection.report import write_report
from toushi.messages import in_language, warn
from toushi.models.outputs import Outcomes, Prediction, Reply, device_of
from toushi.modifying.modifier import Function, Modifier, load_modifier, require_sendable
from toushi.paths import PathLike, Paths, user_path, user_paths
from toushi.runs.folder import RunFolder
from toushi.runs.outputs import files_read
from toushi.runs.seeds import SeedsFolder
from toushi.tasks import settings_for
from toushi.tasks.abilities import (
    Translating,
    WordEncoder,
    require_remembering,
    tasks_with,
)
from toushi.tasks.base import Task
from toushi.tasks.explanation import Explanation
from toushi.tasks.reading import read_data
from toushi.tasks.registry import TaskClass
from toushi.training.baselines import score_baselines, warn_if_beaten
from toushi.training.corrections import learn_corrections, start_learning

Diagnosis = dict[str, list[Any]]


class Run:
    """A trained model, with all that it needs to turn raw inputs into outputs.

    `train`, `resume`, `load` and `import_model` return one. A method's `options` are the flags
    of the command of the same name, or else those of `toushi predict`.
    """

    path: Path
    model: nn.Module
    info: RunInfo

    def __init__(
        self,
        path: PathLike,
        device: str | None = None,
        task: "TaskClass | None" = None,
        modify: Function | Modifier | None = None,
    ) -> None:
        self.path = user_path(path)
        self._modifier = load_modifier(modify)
        self._folder = RunFolder(
            self.path, task and require_task_class(task), modify=self._modifier
        )
        with forked_rng():  # building a model draws initial weights
            self._config, self._task, model = self._folder.open()
        if modify and not self._config.modified_by:
            warn(
                "modify-not-used",
                "{path} was trained without --modify, so its model stays as it is.",
                path=self.path,
            )
        self.model = model.to(choose_device(device))
        self.task_class = type(self._task)
        # The FILE.py:FUNCTION that made the model, with its full path, if it was given as that.
        self.modify = self._modifier.target if self._modifier and self._config.modified_by else None
        self.info = describe_task(self._task)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, task={self.task!r})"

    @property
    def task(self) -> str:
        """The name of the run's task."""
        return self._task.name

    # Predicting

    @takes_lang
    def predictor(self, **options: Any) -> Predictor:
        """Check the options, read the files that they name, and return a predictor to reuse."""
        return Predictor(self._task, self.model, settings_for(self.task_class, "predict", options))

    def predict(self, inputs: Iterable[PathLike], **options: Any) -> list[Any]:
        """Return one output for each input.

        With `n_best`, each output is a list of `{"output": ..., "score": ...}`, best first.
        """
        predictions = self.predictions(split_into_batches(inputs), **options)
        return [one.output if one.n_best is None else one.n_best for one in predictions]

    def predictions(
        self, batches: Iterable[list[str]], *, keep_going: bool = False, **options: Any
    ) -> Iterator[Prediction]:
        """Yield a prediction for each input of each batch, as `Predictor.predictions` does."""
        return self.predictor(**options).predictions(batches, keep_going=keep_going)

    @takes_lang
    def predict_table(
        self, file: PathLike, output: PathLike, *, columns: str | int | None = None, **options: Any
    ) -> None:
        """Write a table's rows to a .csv, .tsv or .xlsx file, each with its answer beside it.

        `columns` picks the column of the inputs, by name or by number from 1.
        """
        predictor = self.predictor(**options)
        table = partial(self.open_table, columns=columns, encoding=predictor.options.encoding)
        answer_table(predictor, user_path(file), user_path(output), table)

    def open_table(
        self, file: PathLike, *, columns: str | int | None = None, encoding: str | None = None
    ) -> InputTable:
        """Open a table, and find the column that has this run's inputs."""
        return open_input_table(self._task, self._config, user_path(file), columns, encoding)

    def stream(self, text: str, **options: Any) -> Iterator[str]:
        """Yield one prediction's text, in parts as they come."""
        return self.predictor(**options).stream(text)

    def chat(self, messages: Messages, **options: Any) -> str:
        """Return the answer to a conversation: `[{"role": "user", "content": "Hello"}]`."""
        return "".join(self.reply(messages, **options).parts)

    def reply(self, messages: Messages, *, forget: bool = False, **options: Any) -> Reply:
        """Answer a conversation, in parts. With `forget`, the oldest turns make room for it."""
        return self.predictor(**options).reply(messages, forget=forget)

    @takes_lang
    def translate(
        self, file: PathLike, output: PathLike, *, review: PathLike | None = None, **options: Any
    ) -> dict[str, Any]:
        """Write a document's translation in the same format. Return what `--json` prints.

        `review` names an .xlsx file to write: a sheet to correct, and then to give as `memory`.
        """
        from toushi.documents.translating import translate_document

        if not self.info.translates:
            raise InputError(
                "cannot-translate-documents",
                "A '{task}' run cannot translate a document; a {able} run can.",
                task=self.task,
                able=tasks_with(Translating),
            )
        predictor = self.predictor(**options)
        chosen = predictor.options
        if chosen.raw or chosen.n_best:
            raise InputError(
                "not-for-documents",
                "--raw and --n-best do not apply to a document. Leave them out.",
            )
        return translate_document(
            user_path(file),
            user_path(output),
            predictor.predict_batch,
            self.describe_target(),
            files_read(chosen),
            chosen.encoding,
            None if review is None else user_path(review),
        )

    def guess_languages(self) -> list[str]:
        """Return a translator's source and target, as its data names or suggests them, or []."""
        return [*self.info.languages] or self._task.guess_languages()

    def describe_target(self) -> Side:
        """Return the language and the scripts that a translator writes, as far as it knows them."""
        target = self._task.target_side()
        return target._replace(language=self.info.languages[1]) if self.info.languages else target

    def read_correction_file(
        self, file: PathLike | None, languages: Sequence[str] = ()
    ) -> tuple[list[str], list[tuple[str, str]]]:
        """Return the language codes to write into a TMX file of corrections, and its pairs.

        `file` is None for a new one. `languages` are the run's, if it does not know them.
        """
        if self._config.modified_by:  # another process will learn, and send its model back
            require_sendable(self.model, self.modify)
        path = None if file is None else user_path(file)
        return require_remembering(self._task).read_correction_file(path, languages)

    def encode(self, texts: Iterable[str]) -> list[Tensor]:
        """Return, for each text, the encoder's vector for each of its words: (words, width)."""
        if not isinstance(self._task, WordEncoder):
            raise InputError(
                "cannot-encode-words",
                "A '{task}' run has no vector for each word; a {able} run does.",
                task=self.task,
                able=tasks_with(WordEncoder),
            )
        several = [texts] if isinstance(texts, str) else list(texts)
        with torch.no_grad():
            return self._task.encode(self.model.eval(), several)

    # Learning

    @takes_lang
    def learn(self, *data: Paths, out: PathLike, overwrite: bool = False, **options: Any) -> "Run":
        """Learn corrected translations, and return the new run that is saved in `out`."""
        place = SeedsFolder(user_path(out), trusted_task=self.task_class, modify=self._modifier)
        folder = place.place_single_run()
        chosen = Settings(LEARNING, options)
        earlier = self._folder, self._config, self._task, self.model
        config = learn_corrections(*earlier, user_paths(*data), folder, chosen, overwrite)
        write_report(folder, config)
        return Run(out, str(device_of(self.model)), self.task_class, self._modifier)

    def learner(self) -> Learner:
        """Return a learner, which takes corrections one at a time. Making it takes seconds."""
        student, _ = start_learning(self._config, self._task, self.model)
        return Learner(student)

    # Judging

    @takes_lang
    def evaluate(self, *data: Paths, **options: Any) -> dict[str, Any]:
        """Score the run on test data. Return the object that `toushi evaluate --json` prints."""
        chosen = settings_for(self.task_class, "evaluate", options)
        examples = self._read_test_data(data, chosen)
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

    def diagnose(self, *, lang: str | None = None) -> Diagnosis:
        """Look for faults. Return the object that `toushi doctor RUN --json` prints."""
        with using_language(lang):
            return examine_run(self._folder).as_json()

    def report(self, output: PathLike | None = None, *, lang: str | None = None) -> Page:
        """Write the run's report again, and return it. By default it replaces report.html."""
        with using_language(lang):
            return rewrite_report(self._folder, self._config, output)

    def introduction(self, lang: str = "en") -> Introduction:
        """Return the run's validation scores with a sentence on them, and an input to try."""
        return introduce_run(self._folder, lang)

    def describe_input(self, lang: str = "en") -> str:
        """Return a sentence on the languages or the columns that inputs need, or else nothing."""
        return in_language(self._task.describe_input(lang), lang)

    # Looking inside

    @takes_lang
    def inspect(
        self,
        input: PathLike,
        output: PathLike | None = None,
        *,
        title: str | None = None,
        without: Iterable[str] = (),
        **options: Any,
    ) -> Page:
        """Return a page that shows one prediction from inside. A notebook displays it.

        The page is saved to `output`, if that is given. It shows `title` in place of the input.
        `without` names heads to take out, as in "cross.2.3".
        """
        predictor = self.predictor(**options)
        return predictor.inspect(input, output, title=title, without=without)

    def explain(self, input: PathLike, **options: Any) -> Explanation:
        """Return one prediction, with the tensors that the model took and their names."""
        return self.predictor(**options).explain(input)

    def plot(
        self,
        inputs: Paths,
        output: PathLike | None = None,
        *,
        lang: str | None = None,
        encoding: str | None = None,
    ) -> Page:
        """Draw each series with its forecast and its band. `output` ends with .html or .svg."""
        with using_language(lang):
            return self.predictor(encoding=encoding).plot(inputs, output)

    # Exporting

    def export(
        self,
        out: PathLike,
        format: str = "ctranslate2",
        *,
        quantization: str = "float32",
        lang: str | None = None,
    ) -> None:
        """Write the model to a new folder in another engine's format: ctranslate2, gguf or onnx."""
        architecture = self._config.architecture
        with using_language(lang):
            export_model(self._task, self.model, architecture, user_path(out), format, quantization)

    def _read_test_data(self, data: Sequence[Paths], options: Settings) -> Any:
        paths = user_paths(*data)
        if not paths:
            raise InputError("no-test-files", "Name the file or files to evaluate on.")
        columns = options.columns or self._config.settings.columns
        return read_data(self._task, paths, columns, options.encoding, training=False)

    @torch.inference_mode()
    def _score_each_example(self, data: Sequence[Paths], options: dict[str, Any]) -> Outcomes:
        chosen = settings_for(self.task_class, "evaluate", options)
        return self._task.outcomes(self.model.eval(), self._read_test_data(data, chosen), chosen)


def require_task_class(task: Any) -> TaskClass:
    if not (isinstance(task, type) and issubclass(task, Task) and hasattr(task, "name")):
        raise InputError(
            "not-a-task-class",
            "{task} is not a subclass of toushi.Task with a `name`.",
            task=repr(task),
        )
    return task
