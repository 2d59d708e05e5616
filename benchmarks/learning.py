"""What a translator learns in a given number of minutes."""

import json
import tempfile
from pathlib import Path

from common import evaluate, multi30k, parser, toushi


def tsv(name, data, part, scratch):
    return [[data / f"{name}/{x}.tsv"] for x in ("train", "valid", part)]


def tatoeba(*places):
    return tsv("tatoeba", *places)


def classical(*places):
    return tsv("classical", *places)


def little(data, part, scratch):
    (train,), *others = tatoeba(data, part, scratch)
    (scratch / "little.tsv").write_bytes(b"".join(train.read_bytes().splitlines(True)[:4000]))
    return [scratch / "little.tsv"], *others


def captions(data, part, scratch):
    scored = multi30k(data, "val" if part == "valid" else "test_2016_flickr")
    flags = ["--beam", 5, "--bleu-tokenizer", "none"]
    return multi30k(data, "train"), multi30k(data, "val"), [*scored, *flags]


CASES = {  # the data and the minutes
    "tatoeba-2.5": (tatoeba, 2.5),
    "multi30k-2.5": (captions, 2.5),
    "little": (little, 5),
    "classical": (classical, 5),
    "multi30k-20": (captions, 20),
    "multi30k-60": (captions, 60),
}


def train_once(run, train, valid, minutes):
    """Train the run unless it is there, and return the seconds and the peak memory that it took."""
    record = run.with_name(f"{run.name}.json")
    if not record.exists():
        flags = ["--valid", *valid, "--minutes", minutes, "--out", run]
        finished = toushi("train", "translate", *train, *flags)
        record.write_text(json.dumps([finished.seconds, finished.peak_gb]))
    return json.loads(record.read_text())


arguments = parser(__doc__)
arguments.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
arguments.add_argument("--part", choices=["valid", "test"], default="test")
arguments.add_argument("--runs", type=Path, help="keep the runs here, and reuse any that exist")
chosen = arguments.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    root = chosen.runs or Path(scratch)
    root.mkdir(exist_ok=True)
    for case in chosen.cases:
        find_files, minutes = CASES[case]
        train, valid, scored = find_files(chosen.data, chosen.part, root)
        seconds, peak_gb = train_once(root / case, train, valid, minutes)
        scores = evaluate(root / case, *scored)["metrics"]
        print(
            f"{case:<14}{seconds:5.0f} s  {peak_gb:.2f} GB  "
            f"BLEU {scores['bleu']:.2f}  chrF {scores['chrf']:.2f}",
            flush=True,
        )
