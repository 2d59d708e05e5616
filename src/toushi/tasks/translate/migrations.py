"""Bring a translator's task.json from formats 1 to 3 into today's format."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from toushi.data.tokenizers.bpe import MODEL_FILE, Tokenizer
from toushi.models.text_writer import TargetVocabulary
from toushi.tasks.saved import TASK_FILE
from toushi.tasks.translate.fitting.conventions import infer_conventions
from toushi.validation import Count, convert, parse

_RENAMED_KEYS = {"familiarity": "statistics", "learns_slots_late": "has_new_slots"}


def migrate_files(read: Callable[[str], bytes]) -> dict[str, bytes]:
    old = parse(read(TASK_FILE), dict[str, Any])
    values = {_RENAMED_KEYS.get(key, key): value for key, value in old.items() if value is not None}
    # Format 1 had no pipeline. Such a run got none when a later release resumed it, either.
    if "conventions" not in values:
        target_pieces = convert(values.get("target_pieces"), list[Count])
        vocabulary = TargetVocabulary(Tokenizer(read(MODEL_FILE)), target_pieces)
        inferred = infer_conventions(vocabulary.tokenizer.pieces, vocabulary.pieces)
        values["conventions"] = asdict(inferred)
        values["trains_on_raw_text"] = True
    if values.get("is_imported"):
        conventions = convert(values["conventions"], dict[str, Any])
        values["conventions"] = conventions | {"has_slots": True, "has_stand_ins": True}
    values["keeps_shifted_pairs"] = True  # so that it resumes on the pairs that it began with
    return {TASK_FILE: json.dumps(values).encode()}
