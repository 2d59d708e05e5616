"""`toushi demo`: train on the synthetic grammar, and translate sentences that were held out."""

import random
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import toushi
from toushi.console import say, show
from toushi.data.grammar import sentence_pairs
from toushi.errors import writing_to

FIRST_SENTENCES = ("我有一只猫。", "我爱吃苹果。")
PARAGRAPH = "我买了137本书。她明天会在北京喝茶。你喜欢在家看书吗？"  # no pair has that number
HELD_OUT = 200
SETTINGS: dict[str, Any] = {"preset": "tiny", "steps": 400, "dropout": 0.0}


def demo(
    *,
    out: Annotated[Path | None, "By default runs/demo, or the next free name."] = None,
    **options: Any,
) -> None:
    """Train a small translator on a synthetic grammar, in about a minute.

    Example: toushi demo
    """
    names = (Path("runs", "demo" if number == 1 else f"demo-{number}") for number in count(1))
    out = out or next(name for name in names if not name.exists())
    pairs = sentence_pairs()
    random.Random(0).shuffle(pairs)
    pairs.sort(key=lambda pair: pair[0] not in FIRST_SENTENCES)
    test, rest = pairs[:HELD_OUT], pairs[HELD_OUT:]
    say(f"Training on {len(rest):,} synthetic Chinese-English pairs, made by a small grammar.\n")
    with TemporaryDirectory() as scratch:
        data = Path(scratch, "synthetic.tsv")
        with writing_to(data):
            data.write_text("".join(f"{zh}\t{en}\n" for zh, en in rest), encoding="utf-8")
        run = toushi.train("translate", data, out=out, **SETTINGS, **options)

    outputs = run.predict([chinese for chinese, _ in test])
    right = sum(output == english for output, (_, english) in zip(outputs, test, strict=True))
    show("\nSynthetic sentences that the model has never seen:\n")
    for (chinese, _), output in zip(test[:8], outputs, strict=False):
        show(f"  {chinese}  ->  {output}")
    show(
        f"""
{right} of {len(test)} held-out sentences are exactly right.

A paragraph is split into sentences, and its numbers are copied:

  {PARAGRAPH}
  {run.predict([PARAGRAPH])[0]}

This model knows only the grammar's few dozen words. What to try next:

  toushi predict {out} "她明天会在北京喝茶。"
  toushi datasets tatoeba
  toushi train translate data/tatoeba/cmn.txt --columns 2,1 --minutes 5 --out runs/zh-en

After `make demo`, the command is .venv/bin/toushi."""
    )
