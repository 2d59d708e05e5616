"""The processes that train one model together, as torchrun starts them. Usually there is one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from toushi.errors import InputError, TrainingError
from toushi.messages import muted

Result = TypeVar("Result")


@dataclass(frozen=True)
class World:
    """Every process must make the same calls in the same order."""

    rank: int = 0
    world_size: int = 1
    local_rank: int = 0  # on this machine, and so the number of its GPU

    @property
    def is_main(self) -> bool:
        """Rank 0 alone writes files and prints."""
        return self.rank == 0

    def all_reduce_sum(self, x: Tensor) -> Tensor:
        if self.world_size > 1:
            distributed.all_reduce(x)
        return x

    def all_reduce_max(self, *numbers: float) -> list[float]:
        if self.world_size == 1:
            return list(numbers)
        x = torch.tensor(numbers).double()
        distributed.all_reduce(x, distributed.ReduceOp.MAX)
        return x.tolist()

    def all_gather(self, value: Result) -> list[Result]:
        """Return every process's value, in order of rank."""
        values = [value] * self.world_size
        if self.world_size > 1:
            distributed.all_gather_object(values, value)
        return values

    def broadcast(self, action: Callable[[], Result]) -> Result:
        """Rank 0 acts, and everyone gets its result or its error."""
        if self.world_size == 1:
            return action()
        outcome: list[Any] = [None]
        if self.is_main:
            try:
                outcome[0] = action()
            except (InputError, TrainingError, OSError) as error:
                outcome[0] = error
        distributed.broadcast_object_list(outcome, device=torch.device("cpu"))
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    def require_one_process_to_retry(self) -> None:
        """Call this when a step runs out of memory. Other processes already wait for its result."""
        if self.world_size > 1:
            raise TrainingError(
                "out-of-memory-processes",
                "Out of memory. Halve the batch, and double --accumulate.",
            )


@contextmanager
def distributed_world() -> Iterator[World]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield World()
        return
    ours = not distributed.is_initialized()
    if ours:
        # Counts and decisions travel between CPUs, so that no GPU is made to wait for them.
        on_cards = torch.cuda.is_available() and distributed.is_nccl_available()
        distributed.init_process_group("cpu:gloo,cuda:nccl" if on_cards else "gloo")
    local_rank = int(os.environ.get("LOCAL_RANK", "0"))
    world = World(distributed.get_rank(), distributed.get_world_size(), local_rank)
    try:
        with nullcontext() if world.is_main else muted():
            yield world
    except RuntimeError as error:
        if not isinstance(error, distributed.DistError) and "gloo" not in str(error).lower():
            raise
        raise TrainingError(
            "process-lost",
            "Another training process has stopped, or cannot be reached. The last checkpoint is "
            "intact: start the processes again with `toushi resume`.",
        ) from error
    finally:
        if ours:
            distributed.destroy_process_group()
