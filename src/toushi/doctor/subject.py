"""Call a module that we know nothing about, and watch what happens inside it."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from toushi.console import shorten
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


class Subject:
    def __init__(self, module: nn.Module, kind: str, vocab_size: int) -> None:
        self.module, self.kind, self.vocab_size = module, kind, vocab_size
        self.device = next(module.parameters(), torch.empty(0)).device
        self._generator = torch.Generator().manual_seed(0)

    def ids(self, *shape: int) -> Tensor:
        return torch.randint(1, self.vocab_size, shape, generator=self._generator).to(self.device)

    def inputs(self, rows: int, length: int = LENGTH, *, padded: bool = False) -> Inputs:
        """With `padded`, the rows have different lengths, and the first is full."""
        lengths = [SOURCE_LENGTH, length] if self.kind == "seq2seq" else [length]
        sides = tuple(self.ids(rows, size) for size in lengths)
        for row in range(rows if padded else 0):
            for ids in sides:
                ids[row, ids.size(1) - row % 4 :] = 0
        return sides

    def changed(self, ids: Tensor) -> Tensor:
        """Every real token becomes another real token."""
        shifts = self.ids(*ids.shape).clamp(max=self.vocab_size - 2)
        return torch.where(ids == 0, 0, (ids - 1 + shifts) % (self.vocab_size - 1) + 1)

    def __call__(self, *inputs: Tensor, seed: int | None = 0) -> Tensor:
        """The logits. One seed gives one dropout, so that two calls can be compared."""
        if seed is not None:
            manual_seed(seed, self.device)
        try:
            logits = next(tensors_in(self.module(*(ids.clone() for ids in inputs))), None)
        except Exception as error:
            raise WrongShape(self._describe_crash(inputs, error)) from None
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

    def _fits(self, logits: Tensor, expected: tuple[int, ...]) -> bool:
        if self.kind == "encoder":  # it may score its own labels, for each token or for the row
            return logits.dim() in (2, 3) and logits.shape[:-1] == expected[: logits.dim() - 1]
        return logits.shape[:-1] == expected[:-1] and logits.size(-1) >= self.vocab_size

    def _describe_crash(self, inputs: Inputs, error: Exception) -> str:
        with self.watching() as (_, open_calls):
            try:
                self.module(*inputs)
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
