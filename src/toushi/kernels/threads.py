"""Give each core a whole piece of work, in place of a share of every operation.

torch shares each operation out among its threads, which then wait for one another. A small
model's operations take microseconds, so the second core adds little. And when another program
takes one core, every operation waits for the thread that lost it.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 4  # between operations, only one at a time can run Python


@dataclass(frozen=True)
class Workers:
    count: int = 1
    pool: ThreadPoolExecutor | None = None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`[function(item) for item in items]`, several at once."""
        if self.pool is None:
            return [function(item) for item in items]
        inference = torch.is_inference_mode_enabled()
        gradients = torch.is_grad_enabled()

        def call(item: Item) -> Result:  # each thread has modes of its own
            with torch.inference_mode(inference), torch.set_grad_enabled(gradients):
                return function(item)

        calls = [self.pool.submit(copy_context().run, call, item) for item in items]
        wait(calls)  # even if one has failed: no work may go on behind the caller's back
        return [one.result() for one in calls]


ALONE = Workers()


@contextmanager
def start_workers(max_count: int) -> Iterator[Workers]:
    """Start up to `max_count` workers, and share torch's threads equally among them."""
    threads = torch.get_num_threads()
    limit = min(max(max_count, 1), MAX_WORKERS)
    count = max(n for n in range(1, limit + 1) if threads % n == 0)
    if count == 1:
        yield ALONE
        return
    torch.set_num_threads(threads // count)  # new threads start with this number too
    try:
        # A thread takes the number when it first asks for it, which a matrix product does not.
        with ThreadPoolExecutor(count, initializer=torch.get_num_threads) as pool:
            yield Workers(count, pool)
    finally:
        torch.set_num_threads(threads)
