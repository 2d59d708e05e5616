"""What tasks share whose model is an encoder alone: either may start from an imported BERT."""

from abc import abstractmethod
from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import torch
from torch import Tensor, nn

from toushi.data.tokenizers.pretrained import TOKENIZER_FILE, WordPieces
from toushi.errors import InputError
from toushi.tasks.base import Data, Task
from toushi.tasks.interchange import Graph, example_program
from toushi.tasks.saved import Saved
from toushi.validation import Size

OwnTokenizer = TypeVar("OwnTokenizer", bound=Sized)  # that of a model trained from nothing

FRAME_LENGTH = 2  # [CLS] and [SEP]


@dataclass
class ImportedBert:
    """What a run keeps beside BERT's tokenizer.json."""

    size: Size
    positions: Size


class EncoderTask(Task[Data], Generic[Data, OwnTokenizer]):
    thread_safe = True
    length_unit: ClassVar[str]  # what `max_length` counts for BERT, as a plural noun

    tokenizer: OwnTokenizer | WordPieces
    max_length: Saved[Size]
    imported: Saved[ImportedBert | None] = None

    @abstractmethod
    def restore_own_tokenizer(self) -> OwnTokenizer:
        """Return the tokenizer of a model that was trained from nothing, from what is `Saved`."""

    def adopt_bert(self, tokenizer: WordPieces) -> None:
        self.tokenizer = tokenizer
        self.imported = ImportedBert(len(tokenizer), tokenizer.positions)
        self.max_length = tokenizer.positions - FRAME_LENGTH

    def files(self) -> dict[str, bytes]:
        if isinstance(self.tokenizer, WordPieces):
            return self.tokenizer.files() | super().files()
        return super().files()

    def restore(self, read: Callable[[str], bytes]) -> None:
        super().restore(read)
        if self.imported:
            content = read(TOKENIZER_FILE)
            self.tokenizer = WordPieces(content, self.imported.size, self.imported.positions)
        else:
            self.tokenizer = self.restore_own_tokenizer()

    def inherit(self, read: Callable[[str], bytes]) -> None:
        self.restore(read)
        self.max_length = self.settings.max_length or self.max_length
        if self.imported and self.max_length > self.imported.positions - FRAME_LENGTH:
            raise InputError(
                "max-length-beyond-bert",
                "This model reads at most {limit:,} {unit}. Lower --max-length.",
                limit=self.imported.positions - FRAME_LENGTH,
                unit=self.length_unit,
            )

    def build_graph(
        self, model: nn.Module, package: str | None, ids_per_word: int, max_words: int
    ) -> Graph:
        """Return the graph for ONNX. The last two arguments describe a model that is not BERT."""

        def make_inputs(rows: int, length: int) -> dict[str, Tensor]:
            shape = (rows, length) if self.imported else (rows, length, ids_per_word)
            ids = torch.randint(1, len(self.tokenizer), shape)
            ids[1:, -1] = 0  # padding
            return {"ids": ids}

        if self.imported:
            example = example_program(package, "export_example_imported")
            return Graph(model, make_inputs, "logits", example, self.imported.positions)
        return Graph(model, make_inputs, "logits", example_program(package), max_words)
