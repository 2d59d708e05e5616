"""Training and decoding time against another checkout's, on the same model and data.

Make one with: git worktree add ../release 643aeb1
A machine's speed drifts within seconds, so the two take turns at every step and every search.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from common import parser

# It does one piece of work for each line that it is sent, and prints the time.
WORKER = """
import itertools, sys, time
from toushi.cli.process import prepare_process
prepare_process()
import toushi
from torch.optim.optimizer import register_optimizer_step_post_hook

data, out, trained = sys.argv[1:]
began, calls = time.perf_counter(), itertools.count()

def hand_over(work):
    global began
    print(work, time.perf_counter() - began, flush=True)
    input()
    began = time.perf_counter()

# Each step calls two optimizers.
register_optimizer_step_post_hook(lambda *_: next(calls) % 2 and hand_over("training"))
shape = {"d_model": 128, "n_heads": 4, "d_ff": 384, "encoder_layers": 3, "decoder_layers": 2}
recipe = {"steps": 200, "batch_tokens": 2048, "dropout": 0.1}
toushi.train("translate", f"{data}/train.tsv", out=out, **shape, **recipe)
run = toushi.load(trained)
sources = [line.split("\\t")[0] for line in open(f"{data}/test.tsv", encoding="utf-8")]
for turn in range(160):
    run.predict(sources[turn % 8 :: 8])
    hand_over("decoding")
"""

arguments = parser(__doc__)
arguments.add_argument("run", type=Path, help="a trained Tatoeba run")
arguments.add_argument("checkout", type=Path)
chosen = arguments.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, chosen.data / "tatoeba", f"{scratch}/{n}", chosen.run],
            env=os.environ | {"PYTHONPATH": str(tree / "src")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for n, tree in enumerate([Path(__file__).parents[1], chosen.checkout])
    ]

    def turn(worker):
        print(file=worker.stdin, flush=True)
        return worker.stdout.readline().split()

    for worker in workers:  # the first turn includes starting up
        worker.stdout.readline()
    ratios = defaultdict(list)
    while all(both := [turn(worker) for worker in workers]):
        (work, ours), (_, theirs) = both
        ratios[work].append(float(ours) / float(theirs))
    if any(worker.wait() for worker in workers):
        raise SystemExit("A worker failed.")
for work, found in ratios.items():
    low, median, high = statistics.quantiles(found)
    print(
        f"{work}: {median:.3f} times as long; quartiles {low:.3f}, {high:.3f}; {len(found)} turns"
    )
