"""Choose a candidate that passes the checks. If none does, copy what is at fault and try again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from toushi.decoding.search import Hypothesis
from toushi.messages import Message
from toushi.models.outputs import note_cut_off
from toushi.tasks.translate.inference.checks import find_faults
from toushi.tasks.translate.inference.checks.faults import Expectations, Fault, Repair
from toushi.tasks.translate.inference.copying import add_repairs, apply_repairs
from toushi.tasks.translate.inference.fallback import WORD_FOR_WORD
from toushi.tasks.translate.inference.search import SegmentResult
from toushi.tasks.translate.pipeline.joining import join_parts
from toushi.tasks.translate.pipeline.normalise import flatten, normalise
from toushi.tasks.translate.pipeline.parts import Parts, Segment
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.pairs import max_characters

UNWRITABLE = Message(
    "unwritable-character", "the output lacks a character that the model's tokenizer cannot write"
)
MISPLACED = Message(
    "stand-in-misplaced",
    "the model left out or repeated a copied part, so that part may be in the wrong place",
)

SearchAgain = Callable[[Sequence[Segment]], list[SegmentResult]]


class Attempt(NamedTuple):
    segment: Segment
    result: SegmentResult

    def rate(self) -> tuple[int, int]:
        """Less is better. To lose a term or an amount is worse than any fault of style."""
        faults = self.result.faults
        return sum(fault.repair is not None for fault in faults), len(faults)

    def list_repairs(self) -> list[Repair]:
        """A mark is not worth a search if the output is also wrong in a way that has no repair."""
        repairs = [fault.repair for fault in self.result.faults if fault.repair]
        if len(repairs) < len(self.result.faults):
            return [repair for repair in repairs if repair.kind != "mark"]
        return repairs


@dataclass(frozen=True)
class Reviser:
    preprocessor: Preprocessor
    segmenter: Segmenter | None  # None: the outputs are raw, so they are only judged
    expected: Expectations | None  # None: only a cut-off is a fault

    def revise(self, attempts: Sequence[Attempt], search_again: SearchAgain) -> list[Attempt]:
        """Return each segment's best attempt, with the faults that it still has."""
        if self.segmenter is None or self.expected is None:
            return [*map(self._judge_best, attempts)]
        best = [*map(self._choose_candidate, attempts)]
        failed = {number: one for number, one in enumerate(best) if one.result.faults}
        repairs: dict[int, list[Repair]] = {}
        while failed:
            # A repair can cause another fault. Repairs only add up, so the tries come to an end.
            retries = {}
            for number, attempt in failed.items():
                together = add_repairs(repairs.get(number, []), attempt.list_repairs())
                if together != repairs.get(number, []):
                    repairs[number] = together
                    first = attempts[number].segment
                    retries[number] = apply_repairs(first, together, self.segmenter)
            failed = {}
            results = search_again([*retries.values()])
            for (number, segment), result in zip(retries.items(), results, strict=True):
                attempt = self._choose_candidate(Attempt(segment, result))
                best[number] = min(best[number], attempt, key=Attempt.rate)
                if attempt.result.faults:
                    failed[number] = attempt
        return best

    def _judge_best(self, attempt: Attempt) -> Attempt:
        segment, result = attempt
        faults = self._find_faults(attempt, result.hypotheses[0])
        return Attempt(segment, result._replace(faults=faults)) if faults else attempt

    def _choose_candidate(self, attempt: Attempt) -> Attempt:
        """Put first the likeliest hypothesis of those with the fewest faults."""
        segment, result = best = self._judge_best(attempt)
        if WORD_FOR_WORD in result.output_notices:  # the model's own were too unsure
            return best
        for candidate in result.hypotheses[1:]:
            if not best.result.faults:
                break
            others = [one for one in result.hypotheses if one is not candidate]
            faults = self._find_faults(attempt, candidate)
            other = result._replace(hypotheses=[candidate, *others], faults=faults)
            best = min(best, Attempt(segment, other), key=Attempt.rate)
        return best

    def _find_faults(self, attempt: Attempt, hypothesis: Hypothesis) -> list[Fault]:
        faults = self._check_output(attempt, hypothesis)
        if not hypothesis.ended:
            # Such an output also rambles. One notice says it all, but what it lacks is repaired.
            faults = [Fault(note_cut_off(len(hypothesis.tokens))), *(x for x in faults if x.repair)]
        if self.preprocessor.tokenizer.unknown in hypothesis.tokens:  # only in a raw output
            faults = [*faults, Fault(UNWRITABLE)]
        return faults

    def _check_output(self, attempt: Attempt, hypothesis: Hypothesis) -> list[Fault]:
        if self.expected is None:
            return []
        segment, result = attempt
        output = self.preprocessor.vocabulary.decode(hypothesis.tokens)
        if self.segmenter is None:
            start = segment.source[: max_characters(self.preprocessor.max_length)]
            return find_faults(flatten(normalise(start)), output, self.expected)
        # The segment's text has neither its ending nor its tail, so the output must not get them.
        alone = Parts([replace(segment, ending=None, tail=[])], segment.spans)
        joined = join_parts(alone, [result.stand_ins.restore(output)], self.segmenter.conventions)
        faults = find_faults(segment.text, joined, self.expected)
        return [*faults, Fault(MISPLACED)] if result.stand_ins.count_errors(output) else faults
