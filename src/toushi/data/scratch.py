"""Temporary files, for data that may be too large for memory. They vanish with the process."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Generic, TypeVar

import msgspec

from toushi.data.sampling import chunks
from toushi.errors import writing_to
from toushi.messages import Message

Item = TypeVar("Item")

_ITEMS_IN_A_BLOCK = 2000


class ScratchFile:
    def __init__(self) -> None:
        with writing_to(Message("scratch-folder", "The temporary folder (TMPDIR)")):
            self._place = Message(
                "scratch-folder-at",
                "The temporary folder {path} (TMPDIR)",
                path=tempfile.gettempdir(),
            )
            self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()  # readers share the file's position
        weakref.finalize(self, self.file.close)

    def append(self, content: bytes) -> int:
        """Write `content` at the end, and return where it starts."""
        rest = memoryview(content)
        with writing_to(self._place):
            start = self.file.seek(0, io.SEEK_END)
            while rest:
                written = self.file.write(rest)
                rest = rest[written:]
        return start

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self.file.seek(start)
            return self.file.read(size)


class Spool(Generic[Item]):
    """A list in a temporary file. To go through it is far faster than to parse the data again."""

    def __init__(self, item_type: type[Item]) -> None:
        self._decoder = msgspec.msgpack.Decoder(list[item_type])  # type: ignore[valid-type]
        self._scratch = ScratchFile()
        self._blocks: list[tuple[int, int]] = []  # the start and the size of each

    def extend(self, items: Iterable[Item]) -> int:
        """Add the items, and return how many they are."""
        count = 0
        for block in chunks(items, _ITEMS_IN_A_BLOCK):
            content = msgspec.msgpack.encode(block)
            self._blocks.append((self._scratch.append(content), len(content)))
            count += len(block)
        return count

    def __iter__(self) -> Iterator[Item]:
        contents = (self._scratch.read(start, size) for start, size in self._blocks)
        return chain.from_iterable(map(self._decoder.decode, contents))
