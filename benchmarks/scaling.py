"""Check that more time and more data give a better model: validation BLEU on Tatoeba."""

import tempfile
from pathlib import Path

from common import evaluate, parser, toushi

arguments = parser(__doc__)
arguments.add_argument("--pairs", type=int, nargs="+", default=[500, 4000, 30_000])
arguments.add_argument("--minutes", type=float, nargs="+", default=[1, 5, 20, 60])
chosen = arguments.parse_args()

lines = (chosen.data / "tatoeba/train.tsv").read_bytes().splitlines(keepends=True)
valid = chosen.data / "tatoeba/valid.tsv"
for pairs in chosen.pairs:
    for minutes in chosen.minutes:
        with tempfile.TemporaryDirectory() as scratch:
            data, run = Path(scratch, "train.tsv"), Path(scratch, "run")
            data.write_bytes(b"".join(lines[:pairs]))
            budget = ["--minutes", minutes, "--out", run]
            seconds = toushi("train", "translate", data, "--valid", valid, *budget).seconds
            scores = evaluate(run, valid)["metrics"]
        print(
            f"{len(lines[:pairs]):>6} pairs, --minutes {minutes:<3g} took {seconds:4.0f} s: "
            f"BLEU {scores['bleu']:.1f}, chrF {scores['chrf']:.1f}",
            flush=True,
        )
