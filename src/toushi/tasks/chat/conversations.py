"""Read conversations: JSON in the usual layouts, or a table of prompt and answer."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from toushi.console import shorten
from toushi.data.chat_template import Turn
from toushi.data.readers.header import ROWS_ABOVE_A_HEADER
from toushi.data.readers.rows import read_rows
from toushi.data.readers.skips import Skips
from toushi.data.readers.tables import Table, role
from toushi.data.readers.text import read_lines, read_row_lines, suffix
from toushi.data.sampling import Stream
from toushi.errors import InputError
from toushi.messages import say

_PROMPTS = ("instruction", "prompt", "question", "query", "user", "指令", "问题", "提问")
_INPUTS = ("input", "context", "输入")  # goes below the prompt
_ANSWERS = ("output", "answer", "response", "completion", "assistant", "输出", "回答", "答案")
_ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user"}
_ROLES |= {"assistant": "assistant", "gpt": "assistant"}
_MESSAGE_FIELDS = {"role", "from", "content", "value", "weight"}
_LAYOUTS = "Each needs `messages`, or `instruction` and `output`, or a prompt and an answer."
MAX_LIST_CHARACTERS = 2**28  # of a JSON list, which is read whole

Fields = dict[str, Any]  # of a JSON object, by their names in lower case


class Conversation(NamedTuple):
    line: int  # in a JSON list, its number
    messages: list[Turn]  # the last is an answer
    context_only: tuple[int, ...] = ()  # the places of the answers that have weight 0

    @property
    def prompt(self) -> str:
        return self.messages[-2].content

    @property
    def answer(self) -> str:
        return self.messages[-1].content


class Unusable(ValueError):
    """Its text completes "a conversation ..."."""


def read_conversations(
    paths: Sequence[Path], columns: str | None, encoding: str | None = None
) -> Stream[Conversation]:
    found: list[Conversation] = []
    for path in paths:
        skips, before = Skips(str(path), "conversation"), len(found)
        is_json = suffix(path) in (".jsonl", ".ndjson", ".json") and not columns
        ignored: set[str] = set()
        records = (
            _json_records(path, encoding) if is_json else _rows(path, columns, skips, encoding)
        )
        for line, record in records:
            try:
                turns, unused = _turns_of(record)
                found.append(_build_conversation(line, turns))
                ignored |= unused
            except Unusable as fault:
                skips.add(line, str(fault))
        skips.report(len(found) - before, _LAYOUTS)
        if ignored:
            _report_ignored(path, sorted(ignored))
    return Stream(", ".join(map(str, paths)), found, len(found), "conversation", _opening)


def as_messages(given: object) -> list[Turn]:
    """From objects with a `role` and a `content`, or a `from` and a `value`."""
    messages = []
    for fields in _as_turns(given):
        speaker = str(fields.get("role", fields.get("from"))).strip().casefold()
        if speaker not in _ROLES:
            raise Unusable(f"with the role '{shorten(speaker, 20)}'")
        messages.append(Turn(_ROLES[speaker], _text(fields.get("content", fields.get("value")))))
    return messages


def _as_turns(given: object) -> list[Fields]:
    if not (isinstance(given, list | tuple) and all(isinstance(x, Mapping) for x in given)):
        raise Unusable("whose messages are no list of objects")
    return [_fields(turn) for turn in given]


def _turns_of(record: object) -> tuple[list[Fields], set[str]]:
    """Return the fields of each message in a record, and the names of the fields left unread."""
    unread = _fields(record) if isinstance(record, dict) else {"messages": record}
    if unread.get("weight") == 0:
        raise Unusable("with no answer to learn")
    system = _pop_text(unread, ["system"])
    turns = [{"role": "system", "content": system}] if system.strip() else []
    if listed := unread.pop("messages", None) or unread.pop("conversations", None):
        turns += _as_turns(listed)
    else:
        parts = _pop_text(unread, _PROMPTS).strip(), _pop_text(unread, _INPUTS).strip()
        turns += _earlier_turns(unread.pop("history", None) or [])
        turns.append({"role": "user", "content": "\n\n".join(filter(None, parts))})
        turns.append({"role": "assistant", "content": _pop_text(unread, _ANSWERS).strip()})
    return turns, set(unread) | (set().union(*turns) - _MESSAGE_FIELDS)


def _pop_text(fields: Fields, names: Sequence[str]) -> str:
    return next((_text(fields.pop(name)) for name in names if name in fields), "")


def _earlier_turns(history: object) -> list[Fields]:
    """A history is a list of [prompt, answer] pairs, or a list of messages."""
    if isinstance(history, list) and all(isinstance(turn, Mapping) for turn in history):
        return _as_turns(history)
    if not (
        isinstance(history, list) and all(isinstance(x, list) and len(x) == 2 for x in history)
    ):
        raise Unusable("whose history is not a list of [prompt, answer] pairs")
    turns = []
    for prompt, answer in history:
        turns += [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]
    return turns


def _build_conversation(line: int, turns: list[Fields]) -> Conversation:
    """The conversation ends with the last answer that is to be learned."""
    messages = as_messages(turns)
    answers = [place for place, message in enumerate(messages) if message.role == "assistant"]
    if not answers or not all(messages[place].content.strip() for place in answers):
        raise Unusable("with no answer")
    if any(turns[place].get("weight") not in (None, 0, 1) for place in answers):
        raise Unusable("with a weight other than 0 or 1")
    context_only = tuple(place for place in answers if turns[place].get("weight") == 0)
    if not (learned := set(answers).difference(context_only)):
        raise Unusable("with no answer to learn")
    messages = messages[: max(learned) + 1]
    if not any(speaker == "user" and text.strip() for speaker, text in messages):
        raise Unusable("with no prompt")
    if messages[-2].role == "assistant":
        raise Unusable("with two answers in a row")
    return Conversation(line, messages, context_only)


def _report_ignored(path: Path, names: Sequence[str]) -> None:
    say(f"{path}: these fields are ignored: {shorten(', '.join(names), 200)}.")


def _opening(conversation: Conversation) -> str:
    return next(text for speaker, text in conversation.messages if speaker == "user")


def _fields(record: Mapping[Any, Any]) -> Fields:
    return {str(key).strip().casefold(): value for key, value in record.items()}


def _text(content: object) -> str:
    if isinstance(content, list) and all(isinstance(x, Mapping) and "text" in x for x in content):
        return "".join(_text(part["text"]) for part in content)
    text = "" if content is None else str(content)
    if isinstance(content, list | Mapping) or text.encode(errors="replace").decode() != text:
        raise Unusable("with something other than text")
    return text


def _rows(
    path: Path, columns: str | None, skips: Skips, encoding: str | None
) -> Iterator[tuple[int, object]]:
    prompts, inputs = role(" ".join(_PROMPTS)), role(" ".join(_INPUTS))
    first_rows = islice(read_rows(path, encoding), ROWS_ABOVE_A_HEADER)
    top = ({*map(str.casefold, row.cells)} for row in first_rows)
    extra = next((min(names & inputs) for names in top if names & prompts and names & inputs), None)
    roles = [prompts if extra else prompts | inputs, role(" ".join(_ANSWERS))]
    table = Table(path, roles, columns, group=None if columns else extra, encoding=encoding)
    used = {*table.indices, *table.grouping}
    unused = [name for n, name in enumerate(table.header.names) if name and n not in used]
    if unused and not columns:
        _report_ignored(path, unused)
    for line, cells in table.rows(skips):
        yield line, dict(zip(("prompt", "answer", "input"), cells, strict=False))


def _json_records(path: Path, encoding: str | None) -> Iterator[tuple[int, object]]:
    lines = read_lines(path, encoding, limit=MAX_LIST_CHARACTERS)
    start = next(filter(str.strip, lines), "").lstrip()
    if suffix(path) == ".json" and start.startswith("["):
        text, size = [start], len(start)
        for line in lines:
            text.append(line)
            if (size := size + len(line)) > MAX_LIST_CHARACTERS:
                raise InputError(f"{path} is too large for a JSON list. Save it as JSON Lines.")
        yield from enumerate(_parsed("\n".join(text), path, 1), 1)
        return
    for number, line in enumerate(read_row_lines(path, encoding), 1):
        if line.strip():
            yield number, _parsed(line, path, number)


def _parsed(text: str, path: Path, line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise InputError(
            f"{path}, line {line}: not valid JSON ({getattr(error, 'msg', 'bad text')}). Give one "
            "object on each line, or a .json file with a list of them."
        ) from None
