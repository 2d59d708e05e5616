"""What a task takes from a pretrained model, and what it gives to an exporter."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.resources import files
from typing import Any, NamedTuple, Protocol, runtime_checkable

from torch import Tensor, nn

from toushi.data.chat_template import ChatTemplate
from toushi.data.tokenizers.bpe import Tokenizer
from toushi.data.tokenizers.imported import ImportedPieces
from toushi.data.tokenizers.pretrained import BytePieces, WordPieces
from toushi.models.image_embedding import ImageSpec


class PretrainedDecoder(NamedTuple):
    tokenizer: BytePieces
    context: int


class PretrainedChat(NamedTuple):
    decoder: PretrainedDecoder
    template: ChatTemplate
    ends: list[int]  # each of these ends an answer


class PretrainedTranslator(NamedTuple):
    tokenizer: ImportedPieces
    max_length: int
    languages: list[str]  # empty if it does not name one on each side
    given_languages: Sequence[str] = ()  # those of --languages


class PretrainedEncoder(NamedTuple):
    tokenizer: WordPieces
    labels: list[str]  # empty without a head


class PretrainedClassifier(NamedTuple):
    tokenizer: WordPieces
    labels: list[str]


class PretrainedVision(NamedTuple):
    spec: ImageSpec
    labels: list[str]


Pretrained = (
    PretrainedDecoder
    | PretrainedChat
    | PretrainedTranslator
    | PretrainedEncoder
    | PretrainedClassifier
    | PretrainedVision
)


@runtime_checkable
class Importable(Protocol):
    def adopt(self, pretrained: Pretrained) -> bool:
        """Take over a pretrained model, in place of `fit`. Return False if it does not suit."""


class Vocabularies(NamedTuple):
    source: list[str]  # empty for a language model
    target: list[str]
    never_written: Sequence[int]
    end: str
    example: str
    files: Mapping[str, bytes] = {}  # that the example needs besides the tokenizer
    notice: str = ""  # what `predict` does that the exported model alone does not
    start: str = "<s>"  # a translator's first token


@runtime_checkable
class CTranslate2Exportable(Protocol):
    def vocabularies(self) -> Vocabularies:
        """Return the pieces of each side, and a program that uses the export."""


class DecoderText(NamedTuple):
    """How a language model's text becomes tokens."""

    tokenizer: Tokenizer | BytePieces
    context: int
    ends: Sequence[int]
    template: ChatTemplate | None = None


@runtime_checkable
class GgufExportable(Protocol):
    def decoder_text(self) -> DecoderText:
        """Return the tokenizer, the context length and the tokens that end a text."""


class Graph(NamedTuple):
    module: nn.Module
    inputs: Callable[[int, int], dict[str, Tensor]]  # random ones, for a batch size and a length
    output: str
    example: str
    longest: int | None = None  # if axis 1 of the inputs is free, its limit


@runtime_checkable
class OnnxExportable(Protocol):
    def graph(self, model: Any) -> Graph:
        """Return the module to trace, with inputs for it."""


def example_program(package: str | None, name: str = "export_example") -> str:
    """Return an export's example. It runs without toushi, so our modules are written into it."""
    return _inline_imports(files(str(package)).joinpath(f"{name}.py").read_text("utf-8"))


def _inline_imports(program: str) -> str:
    """Replace each import of a module of ours with its source, and likewise in that source."""

    def read_source(found: re.Match[str]) -> str:
        source = inspect.getsource(import_module(found[1]))
        _, _docstring, code = source.split('"""', maxsplit=2)
        return _inline_imports(code)

    return re.sub(r"from (toushi\S+) import .*\n", read_source, program)
