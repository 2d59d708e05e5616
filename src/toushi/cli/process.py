"""Process-wide settings. The command owns its process; importing toushi changes none of this."""

import ctypes
import io
import os
import platform
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from toushi.console import hangups
from toushi.messages import Message
from toushi.messages.language import VARIABLE

STANDARD_INPUT_NAME = Message("standard-input", "standard input")

# From glibc's malloc.h and mman.h
M_TRIM_THRESHOLD = -1
M_TOP_PAD = -2
M_MMAP_THRESHOLD = -3
M_ARENA_MAX = -8
MADV_HUGEPAGE = 14


def prepare_process() -> None:
    configure_streams()
    # oneDNN keeps a compiled kernel for each matrix shape, and batches come in many shapes.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "2048")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "64")  # torch's second copy of that cache
    # OpenMP's idle threads spin for milliseconds. Beside a busy program, they so keep the core
    # from the very thread that they wait for.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("PILLOW_BLOCK_SIZE", "64m")  # so that a huge picture's memory goes back
    keep_freed_memory()
    use_huge_pages()
    for number in (signal.SIGTERM, *hangups()):
        signal.signal(number, signal.default_int_handler)  # tidy up, as after Ctrl-C


@contextmanager
def process_language(lang: str | None) -> Iterator[None]:
    """Choose the language for every thread meanwhile, and for the processes that they start."""
    before = os.environ.get(VARIABLE, "")
    os.environ[VARIABLE] = lang or before
    try:
        yield
    finally:
        os.environ[VARIABLE] = before


def configure_streams() -> None:
    """A file or a pipe gets UTF-8 and LF on every system. A terminal gets what it can show.

    The console of Windows takes all of Unicode from Python, whatever its code page is.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            if not stream.isatty():
                stream.reconfigure(encoding="utf-8", newline="\n")
            stream.reconfigure(errors="backslashreplace")


def has_glibc() -> bool:
    # Elsewhere libc_ver opens sys.executable, which fails with the Microsoft Store's Python.
    return sys.platform == "linux" and platform.libc_ver()[0] == "glibc"


def keep_freed_memory() -> None:
    """glibc gives large blocks back to the system when freed, and each step then faults them in."""
    if has_glibc():
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 2**30)
        mallopt(M_MMAP_THRESHOLD, 2**25)  # the largest that it accepts
        mallopt(M_ARENA_MAX, 1)  # or each thread would keep a hoard of its own


def use_huge_pages() -> None:
    """A step touches more small pages than the processor keeps addresses for.

    Most Linux systems give huge ones only where asked. So grow the heap once, which takes no
    memory until it is used, and ask for all of it.
    """
    if has_glibc():
        libc = ctypes.CDLL(None)
        libc.sbrk.restype = libc.malloc.restype = ctypes.c_void_p
        start = libc.sbrk(0)
        libc.mallopt(M_TOP_PAD, 2**29)
        libc.free(ctypes.c_void_p(libc.malloc(2**24)))
        libc.mallopt(M_TOP_PAD, 2**17)  # the default
        size = ctypes.c_size_t(libc.sbrk(0) - start)
        libc.madvise(ctypes.c_void_p(start), size, MADV_HUGEPAGE)
