"""Keep what a task has learned: `labels: Saved[list[str]]` in its class is all that it takes."""

import json
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_args, get_type_hints

import msgspec

from toushi.data.tokenizers.bpe import MODEL_FILE, Tokenizer
from toushi.validation import parse

Value = TypeVar("Value")
Saved = Annotated[Value, "saved"]  # one Tokenizer at most, and anything that JSON can hold

TASK_FILE = "task.json"


def to_files(task: Any) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    values = {}
    for name in _declared(task):
        if isinstance(value := getattr(task, name), Tokenizer):
            files |= value.files()
        elif value is not None or not hasattr(type(task), name):
            values[name] = msgspec.to_builtins(value, enc_hook=lambda array: array.tolist())
    return files | {TASK_FILE: json.dumps(values, ensure_ascii=False).encode()}


def from_files(task: Any, read: Callable[[str], bytes]) -> None:
    fields: list[Any] = []
    for name, hint in _declared(task).items():
        if get_args(hint)[0] is Tokenizer:
            setattr(task, name, Tokenizer(read(MODEL_FILE)))
        else:
            fields.append((name, hint, getattr(type(task), name, msgspec.NODEFAULT)))
    learned = parse(read(TASK_FILE), msgspec.defstruct("Learned", fields, kw_only=True))
    vars(task).update(msgspec.structs.asdict(learned))


def _declared(task: Any) -> dict[str, Any]:
    hints = get_type_hints(type(task), include_extras=True)
    return {name: hint for name, hint in hints.items() if "saved" in get_args(hint)[1:]}
