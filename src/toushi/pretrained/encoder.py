"""What BERT and ViT have in common."""

from dataclasses import dataclass

from torch import Tensor

from toushi.messages import Message, warn
from toushi.models.architecture import Architecture
from toushi.pretrained.family import Family, Rule, find_activation
from toushi.validation import Share, Size

LAYER = r"encoder\.layer\.(\d+)\."
ENCODER = r"encoder.layers.\1."
ENCODER_RULES = [
    Rule(LAYER + "attention.(?:self|attention).(query|key|value)", ENCODER + r"self_attention.\2"),
    Rule(LAYER + "attention.output.dense", ENCODER + "self_attention.output"),
    Rule(LAYER + "intermediate.dense", ENCODER + "feed_forward.expand"),
    Rule(LAYER + "output.dense", ENCODER + "feed_forward.contract"),
    Rule("pooler.dense", None),  # part of a head for whole inputs
    Rule("classifier", "output"),
]


@dataclass(kw_only=True)
class EncoderFamily(Family):
    hidden_size: Size
    num_attention_heads: Size
    intermediate_size: Size
    num_hidden_layers: Size
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: Share = 0.1
    architectures: list[str] | None = None
    id2label: dict[str, str] | None = None

    def build_architecture(self) -> Architecture:
        return Architecture(
            d_model=self.hidden_size,
            n_heads=self.num_attention_heads,
            d_ff=self.intermediate_size,
            encoder_layers=self.num_hidden_layers,
            dropout=self.hidden_dropout_prob,
            positions="learned",
            activation=find_activation(self.hidden_act),
            bias=True,
            scale_embeddings=False,
            norm_epsilon=self.layer_norm_eps,
        )

    def has_head(self, head: str) -> bool:
        return any(head in name for name in self.architectures or [])

    def take_labels(self, weights: dict[str, Tensor], head: str) -> list[str]:
        """Return the head's labels. A head of another kind is removed from `weights`."""
        if "output.bias" not in weights:
            return []
        if not self.has_head(head):
            kinds = " ".join(self.architectures or [])
            warn(
                "head-left-out",
                "Left out the head of {model}, which fits none of toushi's tasks.",
                model=kinds or Message("the-imported-model", "the model"),
            )
            weights.pop("output.weight", None)
            del weights["output.bias"]
            return []
        names = self.id2label or {}
        return [names.get(str(n), f"LABEL_{n}") for n in range(len(weights["output.bias"]))]
