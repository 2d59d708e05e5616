import numpy as np
import pytest
from sacrebleu.metrics import CHRF

from toushi.tasks.chat.scores import compute_chrf, count_character_ngrams

PAIRS = [
    ("The cat sat on a mat.", "The cat is on the mat."),
    ("我有一只猫。", "我有两只猫。"),
    ("a much longer answer", "an"),
    ("no", "no, not at all"),
    ("", "nothing"),
    ("abc", "xyz"),
]


@pytest.mark.parametrize("pairs", [PAIRS, *([pair] for pair in PAIRS)])
def test_chrf_from_summed_counts_is_that_of_sacrebleu(pairs):
    outputs, references = zip(*pairs, strict=True)
    sums = np.sum([count_character_ngrams(*pair) for pair in pairs], axis=0)
    assert compute_chrf(sums) == pytest.approx(CHRF().corpus_score(outputs, [references]).score)
