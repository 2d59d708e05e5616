"""Call a module that we know nothing about, and watch what happens inside it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from toushi.console import shorten
from toushi.doctor.operations import Operations
from toushi.errors import InputError
from toushi.training.hardware import manual_seed

# Short enough for any `max_len`, and equal to no likely width, head count or batch size.
LENGTH, SOURCE_LENGTH = 7, 5

Inputs = tuple[Tensor, ...]  # the ids; for seq2seq, the source and then the target


class WrongShape(Exception):
    """The module crashed, or returned something that is not logits."""


class Call(NamedTuple):
    module: str
    inputs: list[Tensor]
    output: Tensor | None


@dataclass(frozen=True)
class Convention:
    """How the module wants to be called."""

    pad_id: int | None = 0
    sequence_first: bool = False
    masks: Callable[..., dict[str, Any]] | None = None  # from the ids, keywords for `forward`
    masks_text: str = ""
    left_out: tuple[str, ...] = ()  # masks that `forward` can take, and is not given
    head: nn.Module | None = None  # to apply to what `forward` returns

    def keywords(self, ids: Inputs) -> dict[str, Any]:
        return self.masks(*ids) if self.masks else {}


class Subject:
    """The probes' ids are batch-first, with 0 as padding. It puts them in the module's own way."""

    def __init__(self, module: nn.Module, kind: str, vocab_size: int) -> None:
        self.module, self.kind, self.vocab_size = module, kind, vocab_size
        self.device = next(module.parameters(), torch.empty(0)).device
        self.convention = Convention()
        self._generator = torch.Generator().manual_seed(0)

    def ids(self, *shape: int) -> Tensor:
        return torch.randint(1, self.vocab_size, shape, generator=self._generator).to(self.device)

    def inputs(self, rows: int, length: int = LENGTH, *, padded: bool = False) -> Inputs:
        """With `padded`, the rows have different lengths, and the first is full."""
        lengths = [SOURCE_LENGTH, length] if self.kind == "seq2seq" else [length]
        sides = tuple(self.ids(rows, size) for size in lengths)
        for row in range(rows if padded and self.convention.pad_id is not None else 0):
            for ids in sides:
                ids[row, ids.size(1) - row % 4 :] = 0
        return sides

    def changed(self, ids: Tensor) -> Tensor:
        """Every real token becomes another real token."""
        shifts = self.ids(*ids.shape).clamp(max=self.vocab_size - 2)
        return torch.where(ids == 0, 0, (ids - 1 + shifts) % (self.vocab_size - 1) + 1)

    def native(self, inputs: Inputs) -> Inputs:
        pad_id = self.convention.pad_id or 0
        swapped = (
            ids.masked_fill(ids == pad_id, 0).masked_fill(ids == 0, pad_id) for ids in inputs
        )
        return tuple(
            ids.T.contiguous() if self.convention.sequence_first else ids for ids in swapped
        )

    def operations(self) -> Operations:
        """Those of one call, as far as it gets."""
        ids = self.native(self.inputs(3))
        with Operations(ids) as seen, suppress(Exception):
            self._forward(ids)
        return seen

    def __call__(self, *inputs: Tensor, seed: int | None = 0) -> Tensor:
        """The logits. One seed gives one dropout, so that two calls can be compared."""
        if seed is not None:
            manual_seed(seed, self.device)
        try:
            logits = self._forward(self.native(inputs))
        except Exception as error:
            self._check_vocabulary(inputs, error)
            raise WrongShape(self._describe_crash(self.native(inputs), error)) from None
        expected = (*inputs[-1].shape, self.vocab_size)
        if logits is None or not logits.is_floating_point() or not self._fits(logits, expected):
            got = "no tensor" if logits is None else f"{logits.dtype} of shape {_shapes([logits])}"
            raise WrongShape(
                f"Given ids of shape {_shapes(inputs)}, {type(self.module).__name__} returned "
                f"{got}. Logits of shape (batch, length, vocabulary) = {expected} were expected."
            )
        return logits.float()

    @contextmanager
    def watching(self) -> Iterator[tuple[list[Call], list[Call]]]:
        """The calls of submodules that have ended, in order, and those still under way."""
        ended: list[Call] = []
        open_calls: list[Call] = []

        def enter(name: str, module: nn.Module, arguments: Any, keywords: Any) -> None:
            label = f"{name} ({type(module).__name__})" if name else type(module).__name__
            open_calls.append(Call(label, list(tensors_in([arguments, keywords])), None))

        def leave(module: nn.Module, arguments: Any, output: Any) -> None:
            ended.append(open_calls.pop()._replace(output=next(tensors_in(output), None)))

        with ExitStack() as hooks:
            for name, part in self.module.named_modules():
                if not isinstance(part, torch.jit.ScriptModule):
                    hook = partial(enter, name)
                    hooks.enter_context(part.register_forward_pre_hook(hook, with_kwargs=True))
                    hooks.enter_context(part.register_forward_hook(leave))
            yield ended, open_calls

    def _forward(self, ids: Inputs) -> Tensor | None:
        convention, shape = self.convention, ids[-1].shape
        logits = next(tensors_in(self.module(*ids, **convention.keywords(ids))), None)
        if logits is None:
            return None
        if convention.head:
            logits = convention.head(logits)
        if logits.dim() == 2 and len(logits) == shape.numel():  # made flat, ready for the loss
            logits = logits.unflatten(0, shape)
        is_turned = convention.sequence_first and logits.dim() == 3 and logits.shape[:2] == shape
        return logits.transpose(0, 1) if is_turned else logits

    def _check_vocabulary(self, inputs: Inputs, error: Exception) -> None:
        """A table of positions that is too short fails in the same way, but on long rows alone."""
        tables = [x.num_embeddings for x in self.module.modules() if isinstance(x, nn.Embedding)]
        is_short = inputs[-1].size(1) <= LENGTH and len(inputs[-1]) < LENGTH
        if isinstance(error, IndexError) and "out of range in self" in str(error) and is_short:
            raise InputError(
                f"An id under {self.vocab_size} is too large for the model, whose embeddings have "
                f"{shorten(', '.join(map(str, tables)))} rows. Check --vocab-size and --pad-id."
            ) from None

    def _fits(self, logits: Tensor, expected: tuple[int, ...]) -> bool:
        if self.kind == "encoder":  # it may score its own labels, for each token or for the row
            return logits.dim() in (2, 3) and logits.shape[:-1] == expected[: logits.dim() - 1]
        return logits.shape[:-1] == expected[:-1] and logits.size(-1) >= self.vocab_size

    def _describe_crash(self, inputs: Inputs, error: Exception) -> str:
        with self.watching() as (_, open_calls):
            try:
                self._forward(inputs)
            except Exception:
                open_calls = open_calls[-1:]
        place = "".join(f" in {c.module}, which got {_shapes(c.inputs)}" for c in open_calls)
        cause = shorten(" ".join(str(error).split()), 300)
        crash = f"Given ids of shape {_shapes(inputs)}, it crashed{place}."
        return f"{crash} {type(error).__name__}: {cause}"


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping):
        yield from tensors_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)
    elif hasattr(value, "__dict__") and not isinstance(value, nn.Module):
        yield from (item for item in vars(value).values() if isinstance(item, Tensor))


def _shapes(tensors: Inputs | list[Tensor]) -> str:
    return " and ".join(str(tuple(x.shape)) for x in tensors) or "no tensor"
