"""Read conversations: JSON in the usual layouts, or a table of prompt and answer."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from toushi.console import shorten
from toushi.data.chat_template import Turn
from toushi.data.readers.header import ROWS_ABOVE_A_HEADER
from toushi.data.readers.json_records import JSON_SUFFIXES, read_json_records
from toushi.data.readers.roles import role
from toushi.data.readers.rows import read_rows
from toushi.data.readers.skips import Skips
from toushi.data.readers.tables import Table
from toushi.data.readers.text import suffix
from toushi.data.sampling import Stream
from toushi.messages import Message, warn

_PROMPTS = ("instruction", "prompt", "question", "query", "user", "指令", "问题", "提问")
_INPUTS = ("input", "context", "输入")  # goes below the prompt
_ANSWERS = ("output", "answer", "response", "completion", "assistant", "输出", "回答", "答案")
_ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user"}
_ROLES |= {"assistant": "assistant", "gpt": "assistant"}
_MESSAGE_FIELDS = {"role", "from", "content", "value", "weight"}
_LAYOUTS = Message(
    "chat-layouts",
    "Each needs `messages`, or `instruction` and `output`, or a prompt and an answer.",
)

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


class UnusableConversation(ValueError):
    def __init__(self, reason: Message) -> None:
        super().__init__(reason)
        self.reason = reason  # it follows the words "a conversation"


def read_conversations(
    paths: Sequence[Path], columns: str | None, encoding: str | None = None
) -> Stream[Conversation]:
    found = [one for path in paths for one in _read_file(path, columns, encoding)]
    name = ", ".join(map(str, paths))
    return Stream(name, found, len(found), noun="conversation", group=_find_first_prompt)


def _read_file(path: Path, columns: str | None, encoding: str | None) -> list[Conversation]:
    skips = Skips(str(path), "conversation")
    if suffix(path) in JSON_SUFFIXES and not columns:
        records = read_json_records(path, encoding)
    else:
        records = _read_table_records(path, columns, skips, encoding)
    conversations = []
    ignored: set[str] = set()
    for line, record in records:
        try:
            turns, unused = _extract_turns(record)
            conversations.append(_build_conversation(line, turns))
            ignored |= unused
        except UnusableConversation as fault:
            skips.add(line, fault.reason)
    skips.report(len(conversations), _LAYOUTS)
    if ignored:
        _report_ignored(path, sorted(ignored))
    return conversations


def parse_messages(given: object) -> list[Turn]:
    """Read objects that have a `role` and a `content`, or a `from` and a `value`."""
    messages = []
    for fields in _parse_turns(given):
        speaker = str(fields.get("role", fields.get("from"))).strip().casefold()
        if speaker not in _ROLES:
            reason = Message("chat-bad-role", "with the role '{role}'", role=shorten(speaker, 20))
            raise UnusableConversation(reason)
        messages.append(
            Turn(_ROLES[speaker], _extract_text(fields.get("content", fields.get("value"))))
        )
    return messages


def _parse_turns(given: object) -> list[Fields]:
    if not (isinstance(given, list | tuple) and all(isinstance(x, Mapping) for x in given)):
        raise UnusableConversation(Message("chat-no-list", "whose messages are no list of objects"))
    return [_normalise_fields(turn) for turn in given]


def _extract_turns(record: object) -> tuple[list[Fields], set[str]]:
    """Return the fields of each message in a record, and the names of the fields left unread."""
    unread = _normalise_fields(record) if isinstance(record, dict) else {"messages": record}
    if unread.get("weight") == 0:
        raise UnusableConversation(Message("chat-nothing-to-learn", "with no answer to learn"))
    system = _pop_text(unread, ["system"])
    turns = [{"role": "system", "content": system}] if system.strip() else []
    listed = unread.pop("messages", None) or unread.pop("conversations", None)
    if listed:
        turns += _parse_turns(listed)
    else:
        prompt = _pop_text(unread, _PROMPTS).strip()
        below = _pop_text(unread, _INPUTS).strip()
        turns += _parse_history(unread.pop("history", None) or [])
        turns.append({"role": "user", "content": "\n\n".join(filter(None, [prompt, below]))})
        turns.append({"role": "assistant", "content": _pop_text(unread, _ANSWERS).strip()})
    return turns, set(unread) | (set().union(*turns) - _MESSAGE_FIELDS)


def _pop_text(fields: Fields, names: Sequence[str]) -> str:
    return next((_extract_text(fields.pop(name)) for name in names if name in fields), "")


def _parse_history(history: object) -> list[Fields]:
    """A history is a list of [prompt, answer] pairs, or a list of messages."""
    if isinstance(history, list) and all(isinstance(turn, Mapping) for turn in history):
        return _parse_turns(history)
    if not (
        isinstance(history, list) and all(isinstance(x, list) and len(x) == 2 for x in history)
    ):
        raise UnusableConversation(
            Message("chat-bad-history", "whose history is not a list of [prompt, answer] pairs")
        )
    turns = []
    for prompt, answer in history:
        turns += [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]
    return turns


def _build_conversation(line: int, turns: list[Fields]) -> Conversation:
    """The conversation ends with the last answer that is to be learned."""
    messages = parse_messages(turns)
    answers = [place for place, message in enumerate(messages) if message.role == "assistant"]
    if not answers or not all(messages[place].content.strip() for place in answers):
        raise UnusableConversation(Message("chat-no-answer", "with no answer"))
    if any(turns[place].get("weight") not in (None, 0, 1) for place in answers):
        raise UnusableConversation(Message("chat-bad-weight", "with a weight other than 0 or 1"))
    context_only = tuple(place for place in answers if turns[place].get("weight") == 0)
    learned = set(answers).difference(context_only)
    if not learned:
        raise UnusableConversation(Message("chat-nothing-to-learn", "with no answer to learn"))
    messages = messages[: max(learned) + 1]
    if not any(speaker == "user" and text.strip() for speaker, text in messages):
        raise UnusableConversation(Message("chat-no-prompt", "with no prompt"))
    if messages[-2].role == "assistant":
        raise UnusableConversation(Message("chat-two-answers", "with two answers in a row"))
    return Conversation(line, messages, context_only)


def _report_ignored(path: Path, names: Sequence[str]) -> None:
    warn(
        "chat-fields-ignored",
        "{path}: these fields are ignored: {fields}.",
        path=path,
        fields=shorten(", ".join(names), 200),
    )


def _find_first_prompt(conversation: Conversation) -> str:
    return next(text for speaker, text in conversation.messages if speaker == "user")


def _normalise_fields(record: Mapping[Any, Any]) -> Fields:
    return {str(key).strip().casefold(): value for key, value in record.items()}


def _extract_text(content: object) -> str:
    if isinstance(content, list) and all(isinstance(x, Mapping) and "text" in x for x in content):
        return "".join(_extract_text(part["text"]) for part in content)
    text = "" if content is None else str(content)
    if isinstance(content, list | Mapping) or text.encode(errors="replace").decode() != text:
        raise UnusableConversation(Message("chat-not-text", "with something other than text"))
    return text


def _read_table_records(
    path: Path, columns: str | None, skips: Skips, encoding: str | None
) -> Iterator[tuple[int, object]]:
    prompts = role(" ".join(_PROMPTS))
    inputs = role(" ".join(_INPUTS))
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
