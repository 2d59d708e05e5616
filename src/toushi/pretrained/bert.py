"""BERT (Devlin et al., 2019)."""

import json
from dataclasses import dataclass, replace
from typing import ClassVar

from torch import Tensor

from toushi.data.tokenizers.pretrained import TOKENIZER_FILE, WordPieces
from toushi.models.architecture import Architecture
from toushi.pretrained.encoder import ENCODER, ENCODER_RULES, LAYER, EncoderFamily
from toushi.pretrained.family import Rule
from toushi.pretrained.hub import TOKENIZER_OPTIONS, ModelFiles, has_type
from toushi.tasks.interchange import Pretrained, PretrainedClassifier, PretrainedEncoder
from toushi.validation import Size

WHOLE_TEXT = "ForSequenceClassification"
_NORMALIZER_OPTIONS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


@dataclass(kw_only=True)
class Bert(EncoderFamily):
    vocab_size: Size
    max_position_embeddings: Size
    problem_type: str | None = None

    prefix = "bert."
    required: ClassVar = {
        "position_embedding_type": "absolute",
        "is_decoder": False,
        "pad_token_id": 0,
    }
    rules: ClassVar = [
        Rule("embeddings.word_embeddings", "encoder.embedding.tokens"),
        # One sentence at a time has only type 0, so that type's vector is added to every position.
        Rule("embeddings.position_embeddings.weight", "encoder.embedding.positions.table"),
        Rule(
            "embeddings.token_type_embeddings.weight",
            "encoder.embedding.positions.table",
            lambda x: x[0],
        ),
        Rule("embeddings.(position|token_type)_ids", None),  # 0, 1, 2 and so on
        Rule("embeddings.LayerNorm", "encoder.embedding.norm"),
        Rule(LAYER + "attention.output.LayerNorm", ENCODER + "self_residual.norm"),
        Rule(LAYER + "output.LayerNorm", ENCODER + "feed_residual.norm"),
        # The heads of pretraining, and of question answering.
        Rule(r"cls.predictions(.decoder|.transform.dense|.transform.LayerNorm)?", None),
        Rule("cls.seq_relationship|qa_outputs", None),
        Rule("pooler.dense", "pooler"),
        *ENCODER_RULES,
    ]

    def build_architecture(self) -> Architecture:
        return replace(super().build_architecture(), norm="post", embedding_norm=True)

    def read_preprocessing(self, files: ModelFiles, weights: dict[str, Tensor]) -> Pretrained:
        if not files.find(TOKENIZER_FILE):
            usual = {"do_basic_tokenize": True, "word_tokenizer_type": "basic"}
            files.require_options(TOKENIZER_OPTIONS, usual)
        tokenizer = files.read_tokenizer("BertWordPieceTokenizer", "vocab.txt")
        normalizer = tokenizer.get("normalizer")
        if has_type(normalizer, "BertNormalizer"):
            files.apply_tokenizer_options(normalizer, _NORMALIZER_OPTIONS)
        content = json.dumps(tokenizer, ensure_ascii=False).encode()
        pieces = WordPieces(content, self.vocab_size, self.max_position_embeddings)
        one_of_several = self.problem_type in (None, "single_label_classification")
        if one_of_several and len(weights.get("output.bias", ())) > 1 and self.has_head(WHOLE_TEXT):
            return PretrainedClassifier(pieces, self.take_labels(weights, WHOLE_TEXT))
        for name in ("pooler.weight", "pooler.bias"):
            weights.pop(name, None)
        return PretrainedEncoder(pieces, self.take_labels(weights, "ForTokenClassification"))
