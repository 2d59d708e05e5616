"""What a family of pretrained models must say about itself, and how its tensors get our names."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, Literal, NamedTuple, Self

from torch import Tensor

from toushi.errors import InputError
from toushi.messages import Message
from toushi.models.architecture import Architecture
from toushi.pretrained.hub import ModelFiles
from toushi.tasks.interchange import Pretrained
from toushi.validation import require

Activation = Literal["relu", "gelu", "gelu-tanh", "silu"]

ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "silu": "silu",
    "swish": "silu",
    "gelu_new": "gelu-tanh",
    "gelu_pytorch_tanh": "gelu-tanh",
}
EMBEDDINGS = ["encoder.embedding.tokens.weight", "decoder.embedding.tokens.weight", "output.weight"]
_ENDINGS = {"": "", ".weight": ".weight", ".bias": ".bias", ".gamma": ".weight", ".beta": ".bias"}


class Rule(NamedTuple):
    """`ours` may use the groups of `theirs`, and ".weight" or ".bias" carries over."""

    theirs: str
    ours: str | None  # None: toushi has no use for it
    convert: Callable[[Tensor], Tensor] = lambda x: x
    parts: tuple[str, ...] = ("",)  # the tensor is these, one under the other; {} in `ours`


@dataclass(kw_only=True)
class Family(ABC):
    """The fields are what is read of config.json, with the defaults of what it may leave out."""

    prefix: ClassVar[str]  # in front of every name but the head's, unless the model is bare
    required: ClassVar[dict[str, Any]]  # options that toushi's layers have in only one form
    rules: ClassVar[list[Rule]]

    @abstractmethod
    def build_architecture(self) -> Architecture:
        """Return the shape that config.json describes."""

    @abstractmethod
    def read_preprocessing(self, files: ModelFiles, weights: dict[str, Tensor]) -> Pretrained:
        """Return what a task needs beside the weights. An unused head is removed from them."""

    def with_languages(self, files: ModelFiles, languages: Sequence[str]) -> Self:
        """Return a copy for --languages, which may be empty. This comes before the download."""
        if languages:
            raise InputError(
                "languages-only-for-translators",
                "--languages is only for models that translate. Leave it out.",
            )
        return self

    def with_source_prefix(self, text: str) -> Self:
        """Return a copy whose model reads `text` before every source."""
        raise InputError(
            "prefix-only-for-t5", "--prefix is only for models of the T5 family. Leave it out."
        )

    def convert_weights(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Give the tensors toushi's names. Two with the same destination are added together."""
        weights: dict[str, Tensor] = {}
        for name, tensor in tensors.items():
            rule, destination = self._find_rule(name)
            if not destination:
                continue
            cause = Message("damage-empty-tensor", "{name} is empty", name=name)
            require(tensor.dim() and tensor.numel(), cause)
            pieces = rule.convert(tensor.float()).tensor_split(len(rule.parts))
            for part, x in zip(rule.parts, pieces, strict=True):
                ours = destination.format(part)
                earlier = weights.get(ours)
                cause = Message("damage-tensor-shape", "{name} has the wrong shape", name=name)
                require(earlier is None or earlier.size(-1) == x.size(-1), cause)
                weights[ours] = x if earlier is None else earlier + x
        return weights

    def _find_rule(self, name: str) -> tuple[Rule, str]:
        bare = name.removeprefix(self.prefix)
        for rule, (theirs, ours) in product(self.rules, _ENDINGS.items()):
            found = re.fullmatch(rule.theirs, bare.removesuffix(theirs))
            if found and bare.endswith(theirs):
                return rule, found.expand(rule.ours) + ours if rule.ours else ""
        raise InputError(
            "unknown-tensor",
            "toushi cannot explain the tensor '{name}', so the model would not be the same.",
            name=name,
        )


def find_activation(name: str) -> Activation:
    if name not in ACTIVATIONS:
        raise InputError(
            "unknown-activation",
            "toushi has no activation '{name}'. It has: {known}.",
            name=name,
            known=", ".join(ACTIVATIONS),
        )
    return ACTIVATIONS[name]
