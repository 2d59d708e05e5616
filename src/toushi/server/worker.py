"""The thread in which the model works, and one beside it. Work that nobody wants is given up."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from fastapi import Request
from torch import nn

from toushi.hooks import PassCheck
from toushi.messages import muted
from toushi.models.outputs import device_of

Result = TypeVar("Result")


class Abandoned(Exception):
    """The client has left, or the server is closing."""


class Worker:
    def __init__(self, model: nn.Module) -> None:
        self.models = {model}  # that the work may use
        self._thread = ThreadPoolExecutor(1)
        # torch cannot use Apple's GPU from two threads at once.
        self._side_thread = (
            self._thread if device_of(model).type == "mps" else ThreadPoolExecutor(1)
        )
        self._closing = threading.Event()

    async def run(
        self, work: Callable[[], Result], is_unwanted: Callable[[], bool] = lambda: False
    ) -> Result:
        """Do the work in its turn. Raise `Abandoned` as soon as it is unwanted."""
        future = self._thread.submit(self._run_here, self.models, work, is_unwanted)
        return await asyncio.wrap_future(future)

    async def run_aside(
        self, model: nn.Module, work: Callable[[], Result], is_unwanted: Callable[[], bool]
    ) -> Result:
        """Do slow work on a copy of the model, while other work goes on."""
        future = self._side_thread.submit(self._run_here, {model}, work, is_unwanted)
        return await asyncio.wrap_future(future)

    def call(self, work: Callable[[], Result]) -> Result:
        """Do short work in its turn, for a thread other than the event loop's."""
        return self._thread.submit(work).result()

    def abandon_all(self) -> None:
        self._closing.set()

    def close(self) -> None:
        """Wait for the threads: Python aborts if it ends while another thread is inside torch."""
        self.abandon_all()
        self._thread.shutdown()
        self._side_thread.shutdown()

    def _run_here(
        self, models: set[nn.Module], work: Callable[[], Result], is_unwanted: Callable[[], bool]
    ) -> Result:
        # A thread cannot be stopped from outside, so the model checks before each forward pass.
        def check_wanted() -> None:
            if is_unwanted() or self._closing.is_set():
                raise Abandoned

        check_wanted()
        with muted(), ExitStack() as hooks:
            for part in (part for model in models for part in (model, *model.children())):
                hooks.enter_context(part.register_forward_pre_hook(PassCheck(check_wanted)))
            return work()


@contextmanager
def watch_client(request: Request) -> Iterator[Callable[[], bool]]:
    """Give a function that tells, in any thread, whether the client has left."""
    has_left = threading.Event()
    # After the body, the only event that can come is the client's leaving.
    leaving = asyncio.ensure_future(request.receive())
    leaving.add_done_callback(lambda _: has_left.set())
    try:
        yield has_left.is_set
    finally:
        leaving.cancel()
