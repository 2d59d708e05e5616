"""A run with its options: they are checked once, and the files that they name are read once."""

import copy
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial, wraps
from typing import Any, cast

import torch
from torch import nn

from toushi.api.info import list_input_files
from toushi.api.language import Function, iterate_speaking, using_language
from toushi.config.options import Settings
from toushi.data.sampling import chunks
from toushi.errors import InputError
from toushi.hooks import copy_sharing_weights, list_modules
from toushi.inspection.heads import find_heads, without_heads
from toushi.inspection.inspector import Removal, inspector_page
from toushi.inspection.pages import Page
from toushi.inspection.timelines import plot_timelines
from toushi.messages import code_of, counted, muted, say, warn
from toushi.messages.language import chosen_language, speaking
from toushi.models.outputs import MissingHeadError, Prediction, Reply
from toushi.paths import PathLike, Paths, user_path, user_paths
from toushi.runs.outputs import check_output, files_read
from toushi.tasks import settings_for
from toushi.tasks.abilities import (
    Completing,
    Conversing,
    Inspectable,
    Plottable,
    Streamable,
    require_remembering,
    tasks_with,
)
from toushi.tasks.base import Task
from toushi.tasks.explanation import Explanation
from toushi.tasks.reading import encoding_keyword

Messages = Sequence[Mapping[str, Any]]

INPUTS_AT_ONCE = 2000
MAX_NOTICES_OF_A_KIND = 20  # the rest are counted


def _in_its_language(method: Function) -> Function:
    """A predictor goes on speaking the language that it was made with."""

    @wraps(method)
    def call(self: "Predictor", *arguments: Any, **keywords: Any) -> Any:
        with speaking(self._lang):
            return method(self, *arguments, **keywords)

    return cast(Function, call)


class Predictor:
    """A run with options that are ready to use. `Run.predictor` makes one.

    It keeps the glossary and the memory that it has read, whatever happens to their files.
    """

    def __init__(self, task: Task[Any], model: nn.Module, options: Settings) -> None:
        self._task = task
        self.model = model
        self.options = task.prepare_options(options)
        self._lang = chosen_language()

    def __call__(self, inputs: PathLike | Iterable[PathLike]) -> list[Prediction]:
        """Return a prediction for each input, and log their notices. A string is one input."""
        return list(self.predictions(split_into_batches(inputs)))

    @_in_its_language
    def with_options(self, **changes: Any) -> "Predictor":
        """Return a predictor with some options changed. A new `beam` reads no file again."""
        checked = settings_for(type(self._task), "predict", changes)
        return Predictor(self._task, self.model, self.options.with_values(**checked.stated))

    def with_options_of(self, earlier: "Predictor") -> "Predictor":
        """Return a learner's snapshot with the options, glossary and memory of `earlier`."""
        options = require_remembering(self._task).adapt_options(earlier.options)
        return Predictor(self._task, self.model, options)

    @_in_its_language
    def remember(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Add sources and their translations to the memory. A later pair replaces an earlier."""
        self.options = require_remembering(self._task).remember(pairs, self.options)

    def copy(self) -> "Predictor":
        """Return a predictor with the same weights, which another thread can inspect meanwhile."""
        other = copy.copy(self)
        other.model = copy_sharing_weights(self.model)
        return other

    def predictions(
        self, batches: Iterable[list[str]], *, keep_going: bool = False
    ) -> Iterator[Prediction]:
        """Yield a prediction for each input of each batch, and log their notices.

        Any number of batches takes the same memory. With `keep_going`, a file that cannot be read
        gives a prediction that is `refused`, and no error.
        """
        reads_files = bool(self._task.traits.upload)
        predict = self._predict_or_refuse if keep_going and reads_files else self.predict_batch
        predictions = (prediction for batch in batches for prediction in predict(batch))
        return iterate_speaking(self._lang, _log_notices(predictions))

    @torch.inference_mode()
    @_in_its_language
    def predict_batch(self, batch: list[str]) -> list[Prediction]:
        """Return a prediction for each input of one batch. The caller shows their notices."""
        return self._task.predict(_set_eval_mode(self.model), batch, self.options)

    @torch.inference_mode()
    @_in_its_language
    def complete(self, input: str, prefix: str) -> str:
        """Return the rest of a translation that starts with `prefix`, which may end mid-word."""
        if not isinstance(self._task, Completing):
            raise InputError(
                "cannot-complete",
                "A '{task}' run cannot complete an output; a {able} run can.",
                task=self._task.name,
                able=tasks_with(Completing),
            )
        return self._task.complete(_set_eval_mode(self.model), input, prefix, self.options)

    @torch.inference_mode()
    def stream(self, text: str) -> Iterator[str]:
        """Yield one prediction's text, in parts as they come."""
        if not isinstance(self._task, Streamable):
            raise InputError(
                "cannot-stream",
                "The task '{task}' gives its outputs whole. Use `predict`.",
                task=self._task.name,
            )
        parts = self._task.stream(_set_eval_mode(self.model), text, self.options)
        yield from iterate_speaking(self._lang, iter(parts))

    @_in_its_language
    def reply(self, messages: Messages, *, forget: bool = False) -> Reply:
        """Answer a conversation, in parts. With `forget`, the oldest turns make room for it."""
        if not isinstance(self._task, Conversing):
            raise InputError(
                "cannot-converse",
                "A '{task}' run holds no conversation; a {able} run does.",
                task=self._task.name,
                able=tasks_with(Conversing),
            )
        return self._task.reply(_set_eval_mode(self.model), messages, self.options, forget)

    @torch.no_grad()
    @_in_its_language
    def explain(self, input: PathLike) -> Explanation:
        """Return one prediction, with the tensors that the model took and their names."""
        if not isinstance(self._task, Inspectable):
            raise InputError(
                "cannot-inspect",
                "The task '{task}' cannot be inspected: it has no `explain`.",
                task=self._task.name,
            )
        text = os.fspath(input)
        if not text.strip() and self._task.traits.reads_a_source:
            raise InputError("blank-input", "The input is blank. Give one as for `toushi predict`.")
        explanation = self._task.explain(_set_eval_mode(self.model), text, self.options)
        for notice in explanation.notices:
            warn(notice)
        return explanation

    def inspect(
        self,
        input: PathLike,
        output: PathLike | None = None,
        *,
        lang: str | None = None,
        title: str | None = None,
        without: Iterable[str] = (),
    ) -> Page:
        """Return a page that shows one prediction from inside, as `Run.inspect` does."""
        with using_language(lang or self._lang):
            return self._inspect(os.fspath(input), output, title, without)

    @torch.inference_mode()
    @_in_its_language
    def plot(self, inputs: Paths, output: PathLike | None = None) -> Page:
        """Draw each series with its forecast and its band, as `Run.plot` does."""
        if not isinstance(self._task, Plottable):
            raise InputError(
                "cannot-plot",
                "A '{task}' run draws no chart; a {able} run does.",
                task=self._task.name,
                able=tasks_with(Plottable),
            )
        keyword = encoding_keyword(self._task, self._task.timelines, self.options.encoding)
        draw = partial(self._task.timelines, _set_eval_mode(self.model), **keyword)
        return plot_timelines(draw, user_paths(inputs), output)

    def _inspect(
        self, text: str, output: PathLike | None, title: str | None, without: Iterable[str]
    ) -> Page:
        if output is not None:
            inputs = [*list_input_files(text, self._task.traits.upload), *files_read(self.options)]
            check_output(user_path(output), "HTML", inputs)
        heads = find_heads(self.model, [without] if isinstance(without, str) else without)
        removal = None
        if heads:
            with muted():
                removal = Removal([head.name for head in heads], self.explain(text).output)
        with without_heads(self.model, heads):
            explanation = self.explain(text)
            page = inspector_page(self.model, title or text, explanation, removal)
        if removal:
            say(
                "outputs-without-heads",
                "With every head: {before}\nWithout those:   {after}",
                before=removal.before,
                after=explanation.output,
            )
        if output is not None:
            page.save(output)
        return page

    def _predict_or_refuse(self, batch: list[str]) -> list[Prediction]:
        """Halve a batch that fails, until each input that cannot be read stands alone."""
        try:
            return self.predict_batch(batch)
        except InputError as error:
            if isinstance(error, MissingHeadError) or not batch:  # no input is at fault
                raise
            if len(batch) == 1:
                return [Prediction(None, "", refused=True, error=error.message)]
        middle = len(batch) // 2
        return self._predict_or_refuse(batch[:middle]) + self._predict_or_refuse(batch[middle:])


def split_into_batches(inputs: PathLike | Iterable[PathLike]) -> Iterator[list[str]]:
    several = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return chunks((os.fspath(item) for item in several), INPUTS_AT_ONCE)


def _set_eval_mode(model: nn.Module) -> nn.Module:
    """`model.eval()`, only where it is needed: it takes as long as a step of a search."""
    return model.eval() if any(module.training for module in list_modules(model)) else model


def _log_notices(predictions: Iterable[Prediction]) -> Iterator[Prediction]:
    """Yield the predictions. Log the first notices of each kind, and at the end count the rest."""
    counts = Counter[str]()
    last_unlogged: dict[str, str] = {}
    for number, prediction in enumerate(predictions, 1):
        if prediction.refused:
            warn("input-refused", "Input {number}: {error}", number=number, error=prediction.error)
        for notice in prediction.notices:
            code = code_of(notice)
            counts[code] += 1
            if counts[code] <= MAX_NOTICES_OF_A_KIND:
                warn("input-notice", "Input {number}: {notice}.", number=number, notice=notice)
            else:
                last_unlogged[code] = notice
        yield prediction
    for code, notice in last_unlogged.items():
        inputs = counted(counts[code] - MAX_NOTICES_OF_A_KIND, "more input")
        warn("more-notices", "And {inputs}: {notice} (or similar).", inputs=inputs, notice=notice)
