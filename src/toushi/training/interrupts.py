"""Let a training step end before Ctrl-C, SIGTERM or a closed terminal takes effect."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from toushi.console import hangups


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """The first signal sets the event. A second one stops at once."""
    interrupted, closed = threading.Event(), hangups()

    def note(number: int, frame: object) -> None:
        if interrupted.is_set() and number not in closed:  # the shell repeats a terminal's hangup
            raise KeyboardInterrupt
        interrupted.set()

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, *closed) if on_main_thread else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
