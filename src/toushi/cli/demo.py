"""`toushi demo`: train on the synthetic grammar, and translate sentences that were held out."""

import random
import shutil
import sys
from pathlib import Path
from typing import Annotated, Any

import toushi
from toushi.console import show
from toushi.data.grammar import sentence_pairs
from toushi.errors import writing_to
from toushi.messages import Message, in_language, say
from toushi.paths import quote_path, user_path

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
    from toushi.runs.folder import RunFolder

    out = user_path(out) if out else _find_free_path(Path("runs"), "demo")
    RunFolder(out).check_free(overwrite=False)
    pairs = sentence_pairs()
    random.Random(0).shuffle(pairs)
    pairs.sort(key=lambda pair: pair[0] not in FIRST_SENTENCES)
    test = pairs[:HELD_OUT]
    train = pairs[HELD_OUT:]
    say(
        "demo-training",
        "Training on {count:,} synthetic Chinese-English pairs, made by a small grammar.\n",
        count=len(train),
    )
    data = _write_beside(out, "".join(f"{zh}\t{en}\n" for zh, en in train).encode())
    try:
        run = toushi.train("translate", data, out=out, **SETTINGS, **options)
    finally:
        if not RunFolder(out).is_run():
            data.unlink()
    _show_results(run, test, data)


def _show_results(run: "toushi.Run", test: list[tuple[str, str]], data: Path) -> None:
    outputs = run.predict([chinese for chinese, _ in test])
    right = sum(output == english for output, (_, english) in zip(outputs, test, strict=True))
    samples = zip(test[:8], outputs, strict=False)
    results = Message(
        "demo-results",
        """
Synthetic sentences that the model has never seen:

{samples}

{right} of {total} held-out sentences are exactly right.

A paragraph is split into sentences, and its numbers are copied:

  {paragraph}
  {translation}

This model knows only the few dozen words of {data}. What to try next:

  toushi predict {run} "她明天会在北京喝茶。"
  toushi datasets tatoeba
  toushi train translate data/tatoeba/cmn.txt --columns 2,1 --minutes 5 --out runs/zh-en""",
        samples="\n".join(f"  {chinese}  ->  {output}" for (chinese, _), output in samples),
        right=right,
        total=len(test),
        paragraph=PARAGRAPH,
        translation=run.predict([PARAGRAPH])[0],
        data=data,
        run=quote_path(run.path),
    )
    show(in_language(results))
    if not shutil.which("toushi"):
        program = f"{quote_path(Path(sys.executable))} -m toushi"
        say("demo-command", "\nIn place of `toushi`, type: {program}", program=program)


def _write_beside(run: Path, content: bytes) -> Path:
    """Write the data to a new file beside the run: `resume` and `evaluate` read it again."""
    run = run if run.name else run.resolve()
    path = _find_free_path(run.parent, f"{run.name}-data", ".tsv")
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return path


def _find_free_path(folder: Path, stem: str, ending: str = "") -> Path:
    """Return the first of NAME, NAME-2, NAME-3 and so on that does not exist."""
    path = folder / f"{stem}{ending}"
    number = 1
    while path.exists():
        number += 1
        path = folder / f"{stem}-{number}{ending}"
    return path
