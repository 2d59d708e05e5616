"""BLEU and chrF, as sacrebleu computes them."""

from collections.abc import Iterable, Sequence

import numpy as np
import regex
from sacrebleu.metrics import BLEU, CHRF

from toushi.models.outputs import Outcome, Outcomes, Scores
from toushi.unicode_scripts import COMMON_HAN, SCORED_BY_CHARACTER

_HAN = regex.compile(f"[{COMMON_HAN}]")
_SCORED_BY_CHARACTER = regex.compile(f"[{SCORED_BY_CHARACTER}]")


def choose_bleu_tokenizer(references: Sequence[str]) -> str:
    """Choose by script: split at spaces, a Chinese sentence would be one word, right or wrong."""
    text = "".join(references[:2000])
    if len(_SCORED_BY_CHARACTER.findall(text)) > 0.1 * len(text):
        return "char"
    return "zh" if len(_HAN.findall(text)) > 0.1 * len(text) else "13a"


def chrf(outputs: Sequence[str], references: Sequence[str]) -> float:
    return CHRF().corpus_score(outputs, [references]).score


def sentence_chrfs(pairs: Iterable[tuple[str, str]]) -> list[float]:
    """Return the chrF of each output against its reference."""
    metric = CHRF()
    return [metric.sentence_score(output, [reference]).score for output, reference in pairs]


def score_translations(
    outputs: Sequence[str], references: Sequence[str], tokenizer: str | None = None
) -> Scores:
    bleu = BLEU(tokenize=tokenizer or choose_bleu_tokenizer(references), force=True)
    metrics = {}
    signatures = {}
    for name, metric in (("bleu", bleu), ("chrf", CHRF())):
        metrics[name] = metric.corpus_score(outputs, [references]).score
        signatures[name] = str(metric.get_signature())
    return Scores(len(references), metrics, {"signatures": signatures})


def score_each_translation(
    sources: Sequence[str], outputs: Sequence[str], references: Sequence[str], tokenizer: str | None
) -> Outcomes:
    """Return each sentence's BLEU counts, and its chrF, which suits one sentence better."""
    bleu = BLEU(tokenize=tokenizer or choose_bleu_tokenizer(references), effective_order=True)
    chrfs = sentence_chrfs(zip(outputs, references, strict=True))
    examples = {}
    for number, (source, reference, output) in enumerate(
        zip(sources, references, outputs, strict=True)
    ):
        one = bleu.sentence_score(output, [reference])
        counts = [*one.counts, *one.totals, one.sys_len, one.ref_len]
        examples[number] = Outcome(source, reference, output, chrfs[number], counts)

    def score(sums: np.ndarray) -> float:
        *counts, length, reference_length = sums.round().astype(int).tolist()
        return BLEU.compute_bleu(counts[:4], counts[4:], length, reference_length, "exp").score

    return Outcomes("bleu", examples, score)
