"""Train translators on a few thousand pairs, and score them beside the baselines.

Each case is tested on text from other files or days than its training pairs. Of `firefox`, only
the rows of prose count: their sides differ, and their sources have none of < { % #.
"""

import gzip
import json
import random
import tempfile
from pathlib import Path

from common import evaluate, parser, toushi

from toushi.tasks.translate.fitting.lexicon import learn_lexicon

CASES = {
    "firefox": ("firefox", None, None),
    "hausa": ("hausa", None, None),
    "firefox-1000": ("firefox", 1000, None),
    "hausa-1000": ("hausa", 1000, None),
    "firefox-3000": ("firefox", 3000, None),
    "firefox-3000-monolingual": ("firefox", 3000, "monolingual"),
    "firefox-3000-dictionary": ("firefox", 3000, "dictionary"),
}


def read_rows(folder, part):
    (path,) = folder.glob(f"{part}.tsv*")
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [tuple(line.split("\t")) for line in content.decode().rstrip("\n").split("\n")]


def write_rows(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    return path


def is_prose(row):
    return row[0] != row[1] and not set(row[0]) & set("<{%#")


def write_extra(kind, other_rows, scratch):
    """Return the flag that gives training the other pairs' targets, or a word list made of them."""
    if kind == "monolingual":
        rows = [(target,) for _, target in other_rows]
        return ["--monolingual", write_rows(scratch / "targets.txt", rows)]
    entries = learn_lexicon(other_rows).entries
    rows = [("source", "target"), *((word, entry.translation) for word, entry in entries.items())]
    return ["--dictionary", write_rows(scratch / "words.tsv", rows)]


def run_case(name, chosen, flags, scratch):
    corpus, size, extra = CASES[name]
    folder = chosen.data / corpus
    rows = read_rows(folder, "train")
    kept = set(random.Random(0).sample(range(len(rows)), size or len(rows)))
    train = write_rows(scratch / "train.tsv", [rows[number] for number in sorted(kept)])
    if extra:
        others = [row for number, row in enumerate(rows) if number not in kept]
        flags = [*flags, *write_extra(extra, others, scratch)]
    run = scratch / "run"
    budget = ["--minutes", chosen.minutes]
    arguments = [train, "--valid", folder / "valid.tsv", *budget, *flags, "--overwrite"]
    trained = toushi("train", "translate", *arguments, "--out", run)

    rows = read_rows(folder, chosen.split)
    rows = [row for row in rows if corpus != "firefox" or is_prose(row)]
    result = evaluate(run, write_rows(scratch / "test.tsv", rows))
    sources = write_rows(scratch / "sources.txt", [(source,) for source, _ in rows])
    outputs = toushi("predict", run, "--input", sources).output.splitlines()
    length = sum(map(len, outputs)) / sum(len(target) for _, target in rows)
    scores = {"model": result["metrics"], **result["baselines"]}
    shown = {key: f"{x['bleu']:.1f} / {x['chrf']:.1f}" for key, x in scores.items()}
    figures = {"rows": len(rows), "length": round(length, 2), "seconds": round(trained.seconds)}
    print(name, json.dumps(shown | figures), flush=True)


arguments = parser(__doc__)
arguments.add_argument("--cases", nargs="+", choices=CASES, default=[*CASES])
arguments.add_argument("--split", choices=["valid", "test"], default="test")
arguments.add_argument("--minutes", type=float, default=5)
arguments.add_argument("--keep", type=Path, help="a folder in which to keep each case's files")
chosen, flags = arguments.parse_known_args()
with tempfile.TemporaryDirectory() as temporary:
    for name in chosen.cases:
        scratch = (chosen.keep or Path(temporary)) / name
        scratch.mkdir(parents=True, exist_ok=True)
        run_case(name, chosen, flags, scratch)
