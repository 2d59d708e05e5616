"""BLEU and chrF, as sacrebleu computes them."""

import re
from collections.abc import Iterable, Sequence

from sacrebleu.metrics import BLEU, CHRF

from toushi.data.tokenizers.bpe import HAN
from toushi.models.outputs import Scores

# Kana, Thai, Lao, Tibetan, Myanmar and Khmer: written without spaces, and not Chinese.
_OTHER_UNSPACED = re.compile(r"[\u3040-\u30ff\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]")


def bleu_tokenizer_for(references: Sequence[str]) -> str:
    """Split at spaces, a Chinese sentence is one word, and any slip in it would score 0."""
    text = "".join(references[:2000])
    if len(_OTHER_UNSPACED.findall(text)) > 0.1 * len(text):
        return "char"
    return "zh" if len(HAN.findall(text)) > 0.1 * len(text) else "13a"


def chrf(outputs: Sequence[str], references: Sequence[str]) -> float:
    return CHRF().corpus_score(outputs, [references]).score


def sentence_chrfs(pairs: Iterable[tuple[str, str]]) -> list[float]:
    """Of each output against its reference."""
    metric = CHRF()
    return [metric.sentence_score(output, [reference]).score for output, reference in pairs]


def translation_scores(
    outputs: Sequence[str], references: Sequence[str], tokenizer: str | None = None
) -> Scores:
    bleu = BLEU(tokenize=tokenizer or bleu_tokenizer_for(references), force=True)
    metrics, signatures = {}, {}
    for name, metric in (("bleu", bleu), ("chrf", CHRF())):
        metrics[name] = metric.corpus_score(outputs, [references]).score
        signatures[name] = str(metric.get_signature())
    return Scores(len(references), metrics, {"signatures": signatures})
