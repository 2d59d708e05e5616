"""`toushi chat`: a conversation at the keyboard, or through a pipe."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from itertools import chain
from typing import TYPE_CHECKING, Any, cast

from toushi.cli.commands import Folder, load_run
from toushi.cli.process import STANDARD_INPUT_NAME
from toushi.console import printable, show
from toushi.data.readers.text import arriving_lines, decode_arguments
from toushi.errors import InputError
from toushi.messages import say, say_error, warn

if TYPE_CHECKING:
    from toushi.models.outputs import Reply

MAX_NEW_TOKENS = 1000  # many, since Ctrl-C stops an answer


def chat(folder: Folder, **options: Any) -> int:
    """Hold a conversation with a chat run.

    Example: toushi chat runs/smol --system "Answer in one sentence."
    """
    run, options = load_run(folder, options)
    if not run.info.converses:
        raise InputError(
            "not-a-chat-run",
            "A '{task}' run holds no conversation. Use `toushi predict`.",
            task=run.task,
        )
    options.setdefault("max_new_tokens", MAX_NEW_TOKENS)
    predictor = run.predictor(**options)
    messages: list[dict[str, str]] = []
    status = 0
    for line in filter(None, map(str.strip, _read_lines(predictor.options.encoding))):
        if line == "/new":
            messages = []
            continue
        question = {"role": "user", "content": line}
        try:
            reply = predictor.reply([*messages, question], forget=True)
        except InputError as error:
            say_error("command-failed", "toushi: {cause}", cause=error)
            status = 0 if sys.stdin.isatty() else 2
            continue
        answer = _print_reply(reply)
        messages += [question, {"role": "assistant", "content": answer}]
    return status


def _print_reply(reply: "Reply") -> str:
    """Print the answer as it comes, until its end or Ctrl-C. Return what was printed."""
    answer = ""
    with suppress(KeyboardInterrupt):
        for part in reply.parts:
            answer += part
            show(printable(part.replace("\r", "")), end="")
    show("")
    if not reply.has_ended:
        warn(
            "chat-answer-cut-off",
            "The answer was cut off after {count:,} tokens.",
            count=len(reply.written),
        )
    return answer


def _read_lines(encoding: str | None) -> Iterator[str]:
    if not sys.stdin.isatty():
        stream = cast(BufferedReader, sys.stdin.buffer)
        yield from chain.from_iterable(arriving_lines(stream, STANDARD_INPUT_NAME, encoding))
        return
    with suppress(ImportError):  # Windows has none
        import readline  # noqa: F401 (it gives `input` line editing and a history)
    say(
        "chat-keys",
        "Ctrl-C stops an answer, /new starts again, and Ctrl-D (on Windows, Ctrl-Z) ends.",
    )
    with suppress(EOFError):
        while True:
            yield from decode_arguments([input("\n> ")])
