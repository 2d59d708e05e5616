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
    """Return the task's `Saved` attributes as files, by their names."""
    files: dict[str, bytes] = {}
    values = {}
    for name in _find_saved_attributes(task):
        value = getattr(task, name)
        if isinstance(value, Tokenizer):
            files |= value.files()
        elif value is not None or not hasattr(type(task), name):  # a default of None is left out
            values[name] = msgspec.to_builtins(value, enc_hook=lambda array: array.tolist())
    return files | {TASK_FILE: json.dumps(values, ensure_ascii=False).encode()}


def from_files(task: Any, read: Callable[[str], bytes]) -> None:
    """Set the task's `Saved` attributes, after checking each against its declared type."""
    fields: list[Any] = []
    for name, hint in _find_saved_attributes(task).items():
        if get_args(hint)[0] is Tokenizer:
            setattr(task, name, Tokenizer(read(MODEL_FILE)))
        else:
            default = getattr(type(task), name, msgspec.NODEFAULT)
            fields.append((name, hint, default))
    learned = parse(read(TASK_FILE), msgspec.defstruct("Learned", fields, kw_only=True))
    vars(task).update(msgspec.structs.asdict(learned))


def _find_saved_attributes(task: Any) -> dict[str, Any]:
    hints = get_type_hints(type(task), include_extras=True)
    return {name: hint for name, hint in hints.items() if "saved" in get_args(hint)[1:]}
