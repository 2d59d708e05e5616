"""Where the model is too unsure, give the word-for-word draft. Validation data sets the limit.

So a model with too little data or time to learn does not fall below the lexicon.
"""

import torch

from toushi.decoding.search import Hypothesis
from toushi.messages import Message
from toushi.tasks.translate.inference.search import SegmentResult
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.lexicon import Lexicon
from toushi.tasks.translate.pipeline.normalise import from_cjk
from toushi.tasks.translate.pipeline.slots import MATCH, keep_only_slots
from toushi.tasks.translate.preprocessor import Preprocessor

WORD_FOR_WORD = Message(
    "word-for-word", "the model was too unsure, so a sentence was translated word for word"
)


def can_fall_back(preprocessor: Preprocessor) -> bool:
    return preprocessor.pretranslates and preprocessor.writes_every_piece


def draft_segment(source: str, lexicon: Lexicon, conventions: Conventions) -> str:
    """Translate a segment word for word, with its slots as the model would write them."""
    draft = lexicon.translate_words(keep_only_slots(source.partition(MATCH)[0]))
    return draft if conventions.cjk_target else from_cjk(draft).strip()


def fall_back(result: SegmentResult, preprocessor: Preprocessor, min_score: float) -> SegmentResult:
    """Put the draft before the model's hypotheses, if the best of those scores too low."""
    best = result.hypotheses[0]
    if best.score >= min_score or preprocessor.lexicon is None:
        return result
    draft = draft_segment(result.source, preprocessor.lexicon, preprocessor.conventions)
    (pieces,) = preprocessor.tokenizer.encode_targets([draft])
    tokens = preprocessor.vocabulary.from_pieces(torch.tensor(pieces, dtype=torch.long)).tolist()
    # It keeps the model's score, from which its confidence is estimated.
    hypothesis = Hypothesis(tokens, best.score, True, [best.score] * (len(tokens) + 1))
    return result._replace(
        hypotheses=[hypothesis, *result.hypotheses], output_notices=[WORD_FOR_WORD]
    )
