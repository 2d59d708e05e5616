"""Small synthetic data, and settings that train on it in seconds."""

import json
import random
import signal

import numpy as np
import pandas as pd
from PIL import Image

from toushi.data.grammar import sentence_pairs
from toushi.training.trainer import Trainer

TINY = {"d_model": 48, "n_heads": 2, "d_ff": 96, "device": "cpu", "precision": "fp32"}
LLAMA = {"rms_norm": True, "gated": True, "activation": "silu", "n_heads": 4, "kv_heads": 2}


def grammar_pairs():
    pairs = sentence_pairs()
    random.Random(0).shuffle(pairs)
    return pairs


def write_pairs(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
    return path


def log_of(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def snapshot(folder):
    """Every file's bytes. A lock holds nothing, and some systems remove it when it is freed."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "lock")
    return {path: path.read_bytes() for path in files}


def interrupt_at(monkeypatch, target_step):
    update = Trainer.update

    def interrupted(self, batches, rate, step):
        if step == target_step:
            monkeypatch.undo()
            signal.raise_signal(signal.SIGINT)
        return update(self, batches, rate, step)

    monkeypatch.setattr(Trainer, "update", interrupted)


def tagged_sentences(count, seed):
    """Whether "may" is a name depends on the word before, and other names are never repeated."""
    generator = random.Random(seed)

    def name():
        return "".join(generator.choices("bcdfglmnprst", k=5)).title()

    phrases = [
        lambda: [("meet", "O"), ("may", "B-PER")],
        lambda: [("we", "O"), ("may", "O"), ("go", "O")],
        lambda: [("with", "O"), (name(), "B-PER"), (name(), "I-PER")],
        lambda: [("in", "O"), (name(), "B-LOC")],
    ]
    return [
        [
            pair
            for phrase in generator.choices(phrases, k=generator.randint(1, 4))
            for pair in phrase()
        ]
        for _ in range(count)
    ]


def write_tagged(path, sentences):
    blocks = ["".join(f"{word} {tag}\n" for word, tag in sentence) for sentence in sentences]
    path.write_text("\n".join(blocks), encoding="utf-8")
    return path


def readings(rows, seed=0):
    """Two hourly columns with a daily cycle and noise."""
    noise, day = (
        np.random.default_rng(seed).normal(size=(rows, 2)),
        2 * np.pi * np.arange(rows) / 24,
    )
    return pd.DataFrame(
        {
            "time": pd.date_range("2024-01-01", periods=rows, freq="h"),
            "load": 5000 + 100 * np.sin(day) + 10 * noise[:, 0],
            "heat": np.cos(day) + 0.2 * noise[:, 1],
        }
    )


COLOURS = {"red": (220, 30, 30), "green": (30, 160, 30), "blue": (30, 30, 220)}


def bar_pictures(folder, count, seed):
    """A coloured bar, lying or standing anywhere. Returns (path, direction, colour) for each."""
    generator, drawn = random.Random(seed), []
    for number in range(count):
        direction, colour = ("lying", "standing")[number % 2], generator.choice(list(COLOURS))
        pixels = np.full((16, 16, 3), 255, np.uint8) - np.uint8(generator.randrange(40))
        across, along = generator.randrange(1, 13), generator.randrange(1, 8)
        pixels[across : across + 2, along : along + 8] = COLOURS[colour]
        (path := folder / direction / f"{number}.png").parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels if direction == "lying" else pixels.swapaxes(0, 1)).save(path)
        drawn.append((path, direction, colour))
    return drawn


def write_questions(path, drawn):
    rows = [
        f"{picture.relative_to(path.parent)}\t{question}\t{answer}\n"
        for picture, direction, colour in drawn
        for question, answer in [
            ("什么颜色？", colour),
            ("how does it rest?", f"it is {direction}"),
        ]
    ]
    path.write_text("".join(rows), encoding="utf-8")
    return path


def conversations(count, seed):
    """The last word alone decides the answer."""
    generator = random.Random(seed)
    colours = {"sky": "blue", "grass": "green", "snow": "white", "coal": "black", "blood": "red"}
    words = ["tell", "me", "the", "colour", "of", "please", "quickly", "now", *colours]
    for _ in range(count):
        thing = generator.choice([*colours])
        question = " ".join([*generator.choices(words, k=generator.randrange(2, 6)), thing])
        yield [
            {"role": "user", "content": f"{question}?"},
            {"role": "assistant", "content": f"It is {colours[thing]}."},
        ]


def write_conversations(path, found):
    path.write_text("".join(json.dumps({"messages": messages}) + "\n" for messages in found))
    return path


def reviews(count, seed):
    """The label hangs on one word, and on whether "not" stands before it."""
    generator = random.Random(seed)
    others = ["the", "film", "plot", "was", "really", "这部", "电影", "I", "thought", "it"]
    for _ in range(count):
        words = generator.choices(others, k=generator.randint(2, 7))
        word, label = generator.choice([("good", "liked"), ("dull", "disliked"), ("长", "long")])
        if label != "long" and generator.random() < 0.5:
            word, label = f"not really {word}", {"liked": "disliked", "disliked": "liked"}[label]
        words.insert(generator.randrange(len(words)), word)
        yield " ".join(words), label


def shops(count, seed, months=(40, 90)):
    """A long table of monthly series with one season, and each its own size, start and length."""
    generator, tables = np.random.default_rng(seed), []
    for number in range(count):
        start, length = generator.integers(60), generator.integers(*months)
        dates = pd.date_range("2000-01", periods=start + length, freq="MS")[start:]
        shape = 2 + np.sin(dates.month * np.pi / 6) + 0.2 * generator.normal(size=length)
        sales = (10 ** generator.uniform(-3, 6) * shape).to_numpy()
        tables.append(pd.DataFrame({"shop": f"s{number}", "month": dates, "sales": sales}))
    return pd.concat(tables, ignore_index=True)
