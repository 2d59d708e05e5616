"""Each task's training speed on an idle machine, and beside one busy program.

A machine's speed drifts within seconds, so the contenders take short turns, and are stopped in
between.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import parser
from quality import CASES

TASKS = ["tatoeba", "shakespeare", "chinese-names", "etth1", "cifar", "shapes-cross"]
ROUNDS = 4
SECONDS = 1.2  # of one turn

# It trains, and prints the tokens of each batch that it takes.
TRAINER = """
import sys
from toushi.cli.process import prepare_process
prepare_process()
from toushi.cli.main import main
from toushi.data.batching import BatchOrder

if sys.argv[1] == "no workers":
    import toushi.kernels.threads
    toushi.kernels.threads.MAX_WORKERS = 1

def count_rows(order, number, rows=BatchOrder.rows):
    print(order.examples.lengths[rows(order, number)].sum(), flush=True)
    return rows(order, number)

BatchOrder.rows = count_rows
main(["train", *sys.argv[2:]])
"""


def start_trainer(name, flags, env):
    process = subprocess.Popen(
        [sys.executable, "-c", TRAINER, name, *map(str, flags)],
        env=os.environ | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
    )
    for _ in range(15):  # the first steps are slow
        process.stdout.readline()
    process.send_signal(signal.SIGSTOP)
    return process


def take_turn(trainer, *others):
    """Return the tokens and the seconds of some whole steps."""
    for process in (trainer, *others):
        process.send_signal(signal.SIGCONT)
    tokens = 0
    pending = int(trainer.stdout.readline())
    began = time.monotonic()
    while time.monotonic() - began < SECONDS:
        tokens += pending
        pending = int(trainer.stdout.readline())
    seconds = time.monotonic() - began
    for process in (trainer, *others):
        process.send_signal(signal.SIGSTOP)
    return tokens, seconds


def measure_speeds(flags, scratch):
    environments = {"ours": {}, "no workers": {"GOMP_SPINCOUNT": "300000"}}
    running = {"busy": subprocess.Popen([sys.executable, "-c", "while True: pass"])}
    running["busy"].send_signal(signal.SIGSTOP)
    try:
        for name, env in environments.items():
            running[name] = start_trainer(name, [*flags, "--out", scratch / name], env)
        tokens, seconds = Counter(), Counter()
        for names in [("ours",), ("no workers",), ("ours", "busy")] * ROUNDS:
            more, spent = take_turn(*(running[name] for name in names))
            tokens[names] += more
            seconds[names] += spent
    finally:
        for process in running.values():
            process.kill()
    return [tokens[names] / seconds[names] for names in tokens]


arguments = parser(__doc__)
arguments.add_argument("--cases", nargs="+", choices=CASES, default=TASKS)
arguments.add_argument("--precision", default="auto")
chosen = arguments.parse_args()
for case in chosen.cases:
    with tempfile.TemporaryDirectory() as scratch:
        flags, _ = CASES[case](chosen.data, Path(scratch))
        budget = flags.index("--minutes")
        epochs = 2 if "--init" in flags else 60 if case.startswith("shapes") else 15
        flags[budget : budget + 2] = ["--epochs", epochs, "--precision", chosen.precision]
        ours, plain, beside = measure_speeds(flags, Path(scratch))
    print(
        f"{case:<20}beside a busy program {beside / ours:.0%}; idle, {ours / plain:.2f} times "
        "the speed of torch's own threads",
        flush=True,
    )
