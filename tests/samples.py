"""Small synthetic data, and settings that train on it in seconds."""

import json
import random

from toushi.data.grammar import sentence_pairs

TINY = {"d_model": 48, "n_heads": 2, "d_ff": 96, "device": "cpu", "precision": "fp32"}


def grammar_pairs():
    pairs = sentence_pairs()
    random.Random(0).shuffle(pairs)
    return pairs


def write_pairs(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
    return path


def log_of(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
