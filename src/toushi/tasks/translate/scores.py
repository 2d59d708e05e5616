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
    """Split at spaces, a Chinese sentence is one word, and any slip in it would score 0."""
    text = "".join(references[:2000])
    if len(_SCORED_BY_CHARACTER.findall(text)) > 0.1 * len(text):
        return "char"
    return "zh" if len(_HAN.findall(text)) > 0.1 * len(text) else "13a"


def chrf(outputs: Sequence[str], references: Sequence[str]) -> float:
    return CHRF().corpus_score(outputs, [references]).score


def sentence_chrfs(pairs: Iterable[tuple[str, str]]) -> list[float]:
    """Of each output against its reference."""
    metric = CHRF()
    return [metric.sentence_score(output, [reference]).score for output, reference in pairs]


def score_translations(
    outputs: Sequence[str], references: Sequence[str], tokenizer: str | None = None
) -> Scores:
    bleu = BLEU(tokenize=tokenizer or choose_bleu_tokenizer(references), force=True)
    metrics, signatures = {}, {}
    for name, metric in (("bleu", bleu), ("chrf", CHRF())):
        metrics[name] = metric.corpus_score(outputs, [references]).score
        signatures[name] = str(metric.get_signature())
    return Scores(len(references), metrics, {"signatures": signatures})


def score_each_translation(
    sources: Sequence[str], outputs: Sequence[str], references: Sequence[str], tokenizer: str | None
) -> Outcomes:
    """For BLEU. Sentences are told apart by chrF, which suits a single one better."""
    bleu = BLEU(tokenize=tokenizer or choose_bleu_tokenizer(references), effective_order=True)
    chrfs, examples = sentence_chrfs(zip(outputs, references, strict=True)), {}
    for number, row in enumerate(zip(sources, references, outputs, chrfs, strict=True)):
        one = bleu.sentence_score(row[2], [row[1]])
        examples[number] = Outcome(*row, [*one.counts, *one.totals, one.sys_len, one.ref_len])

    def score(sums: np.ndarray) -> float:
        *counts, length, reference_length = sums.round().astype(int).tolist()
        return BLEU.compute_bleu(counts[:4], counts[4:], length, reference_length, "exp").score

    return Outcomes("bleu", examples, score)
