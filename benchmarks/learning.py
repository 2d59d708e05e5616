"""What this checkout learns in its minutes, beside what another learns in its own.

Make the other with: git worktree add ../release 643aeb1
"""

import json
import os
import tempfile
from pathlib import Path

from common import multi30k, parser, python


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


CASES = {  # the data, our minutes, and the other checkout's
    "tatoeba-5": (tatoeba, 2.5, 5),
    "multi30k-5": (captions, 2.5, 5),
    "little": (little, 5, 5),
    "classical": (classical, 5, 5),
    "multi30k-20": (captions, 20, 20),
    "multi30k-60": (captions, 60, None),
}


def trained(checkout, run, train, valid, minutes):
    """The seconds that it took, and its peak memory."""
    if not (record := run.with_name(f"{run.name}.json")).exists():
        flags = ["--valid", *valid, "--minutes", minutes, "--out", run]
        env = os.environ | {"PYTHONPATH": str(checkout / "src")}
        finished = python("-m", "toushi", "train", "translate", *train, *flags, env=env)
        record.write_text(json.dumps(finished[:2]))
    return json.loads(record.read_text())


def scores(checkout, run, scored):
    env = os.environ | {"PYTHONPATH": str(checkout / "src")}
    finished = python("-m", "toushi", "evaluate", run, *scored, "--json", env=env)
    return json.loads(finished.output)["metrics"]


arguments = parser(__doc__)
arguments.add_argument("checkout", type=Path)
arguments.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
arguments.add_argument("--part", choices=["valid", "test"], default="test")
arguments.add_argument("--runs", type=Path, help="keep the runs here, and use those that are")
chosen = arguments.parse_args()
checkouts = {"ours": Path(__file__).resolve().parents[1], "other": chosen.checkout.resolve()}
with tempfile.TemporaryDirectory() as scratch:
    (root := chosen.runs or Path(scratch)).mkdir(exist_ok=True)
    for case in chosen.cases:
        files, *budgets = CASES[case]
        train, valid, scored = files(chosen.data, chosen.part, root)
        for (name, checkout), minutes in zip(checkouts.items(), budgets, strict=True):
            if minutes:
                seconds, peak_gb = trained(checkout, root / f"{case}-{name}", train, valid, minutes)
                found = scores(checkout, root / f"{case}-{name}", scored)
                print(
                    f"{case:<12}{name:<6}{seconds:5.0f} s  {peak_gb:.2f} GB  "
                    f"BLEU {found['bleu']:.2f}  chrF {found['chrf']:.2f}",
                    flush=True,
                )
