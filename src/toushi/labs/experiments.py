"""Small experiments on the real layers. Each takes one part away, and shows what breaks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toushi.devices import forked_rng, manual_seed
from toushi.errors import unknown
from toushi.inspection.charts import Chart, HeatMap
from toushi.inspection.pages import Page
from toushi.inspection.words import Words
from toushi.labs import induction, masking, modern, positions, residuals, scaling, warmup
from toushi.labs.results import Numbers, Results
from toushi.messages import Message


@dataclass(frozen=True)
class Outcome:
    title: str
    explanation: str
    numbers: Numbers
    charts: Sequence[Chart | HeatMap]
    words: Words

    @property
    def curves(self) -> list[Chart]:
        return [chart for chart in self.charts if isinstance(chart, Chart)]

    def page(self) -> Page:
        return Page.render("lab.html", words=self.words, outcome=self)


class Lab(NamedTuple):
    run: Callable[[Words, int], Results]
    shows_effect: Callable[[Numbers], bool]  # whether the numbers support its explanation


LABS = {
    "scaling": Lab(scaling.run, scaling.shows_effect),
    "positions": Lab(positions.run, positions.shows_effect),
    "residuals": Lab(residuals.run, residuals.shows_effect),
    "warmup": Lab(warmup.run, warmup.shows_effect),
    "masking": Lab(masking.run, masking.shows_effect),
    "induction": Lab(induction.run, induction.shows_effect),
    "modern": Lab(modern.run, lambda _: True),  # each of its verdicts follows its own numbers
}


def run_lab(name: str, seed: int = 1, lang: str | None = None) -> Outcome:
    if name not in LABS:
        raise unknown(Message("kind-lab", "lab"), name, LABS)
    words = Words("lab", lang)
    with forked_rng():
        manual_seed(seed)
        numbers, charts = LABS[name].run(words, seed)
    method, _, conclusion = words[f"{name}_text"].partition("\n")
    if not LABS[name].shows_effect(numbers):
        conclusion = words.get(f"{name}_unclear", words["unclear"])
    explanation = f"{method}\n{conclusion}".format(**numbers)
    return Outcome(words[name], explanation, numbers, charts, words)
