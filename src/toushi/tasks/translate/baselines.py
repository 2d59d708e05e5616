"""Simple ways to translate without a model, to which `evaluate` compares a run."""

from collections.abc import Sequence
from typing import Any

from toushi.data.nearest import nearest_texts
from toushi.data.sampling import sample
from toushi.messages import Message
from toushi.models.outputs import Metrics
from toushi.tasks.translate.fitting.copies import TextPair
from toushi.tasks.translate.fitting.lexicon import PAIRS_FOR_THE_LEXICON, learn_lexicon
from toushi.tasks.translate.inference.fallback import draft_segment
from toushi.tasks.translate.pipeline.joining import join_parts
from toushi.tasks.translate.pipeline.lexicon import Lexicon
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.corpus import Corpus
from toushi.tasks.translate.scores import score_translations
from toushi.validation import convert, require

PAIRS_FOR_THE_BASELINES = 50_000


def sample_known_pairs(train: Corpus) -> list[TextPair]:
    return [(pair.source, pair.target) for pair in train.sample(PAIRS_FOR_THE_BASELINES)]


def score_baselines(
    notes: Any, preprocessor: Preprocessor, data: Corpus, bleu_tokenizer: str | None
) -> dict[str, Metrics]:
    """`notes` is the result of `sample_known_pairs`, or None if the training data is gone."""
    pairs = list(data)
    sources = [pair.source for pair in pairs]
    references = [pair.target for pair in pairs]
    lexicon = preprocessor.lexicon
    outputs = {}
    if notes is not None:
        known = convert(notes, list[TextPair])
        require(known, Message("baseline-without-pairs", "it holds no pairs"))
        outputs["nearest_source"] = _translate_by_nearest_source(sources, known)
        lexicon = lexicon or learn_lexicon(sample(known, PAIRS_FOR_THE_LEXICON))
    outputs["copy"] = sources
    if lexicon is not None:
        outputs["word_for_word"] = [
            _translate_word_for_word(x, lexicon, preprocessor.segmenter) for x in sources
        ]
    return {
        name: score_translations(texts, references, bleu_tokenizer).metrics
        for name, texts in outputs.items()
    }


def _translate_word_for_word(text: str, lexicon: Lexicon, segmenter: Segmenter | None) -> str:
    """It has the same pipeline as the model, so markup and addresses stay as they are."""
    if segmenter is None:
        return lexicon.translate_words(text)
    parts = segmenter(text)
    conventions = segmenter.conventions
    drafts = [draft_segment(segment.source, lexicon, conventions) for segment in parts.segments]
    return join_parts(parts, drafts, conventions)


def _translate_by_nearest_source(sources: Sequence[str], known: Sequence[TextPair]) -> list[str]:
    rows = nearest_texts(sources, [source for source, _ in known])
    return [known[row][1] for row in rows]
