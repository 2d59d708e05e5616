"""`toushi chat`: a conversation at the keyboard, or through a pipe."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from itertools import chain
from typing import Any, cast

from toushi.cli.commands import Folder, load
from toushi.console import printable, show
from toushi.data.readers.text import arriving_lines, decode_arguments
from toushi.errors import InputError
from toushi.messages import say
from toushi.tasks import settings_for

MAX_NEW_TOKENS = 1000  # Ctrl-C is at hand


def chat(folder: Folder, **options: Any) -> int:
    """Hold a conversation with a chat run.

    Example: toushi chat runs/smol --system "Answer in one sentence."
    """
    run, messages, status = load(folder, options), list[dict[str, str]](), 0
    if not run.info.converses:
        raise InputError(f"A '{run.task}' run holds no conversation. Use `toushi predict`.")
    settings_for(run.task_class, "predict", options := {"max_new_tokens": MAX_NEW_TOKENS} | options)
    for line in filter(None, map(str.strip, _lines(options.get("encoding")))):
        if line == "/new":
            messages = []
            continue
        asked, answer = [*messages, {"role": "user", "content": line}], ""
        try:
            reply = run.reply(asked, forget=True, **options)
        except InputError as error:
            say(f"toushi: {error}")
            status = 0 if sys.stdin.isatty() else 2
            continue
        with suppress(KeyboardInterrupt):
            for part in reply.parts:
                answer += part
                show(printable(part.replace("\r", "")), end="")
        show("")
        if not reply.has_ended:
            say(f"The answer was cut off after {len(reply.written):,} tokens.")
        messages = [*asked, {"role": "assistant", "content": answer}]
    return status


def _lines(encoding: str | None) -> Iterator[str]:
    if not sys.stdin.isatty():
        stream = cast(BufferedReader, sys.stdin.buffer)
        yield from chain.from_iterable(arriving_lines(stream, "standard input", encoding))
        return
    with suppress(ImportError):  # Windows has none
        import readline  # noqa: F401 (it gives `input` line editing and a history)
    say("Ctrl-C stops an answer, /new starts again, and Ctrl-D (on Windows, Ctrl-Z) ends.")
    with suppress(EOFError):
        while True:
            yield from decode_arguments([input("\n> ")])
