"""Each task's training speed on an idle machine, and beside one busy program.

A machine's speed drifts within seconds, so the contenders take short turns, and are stopped in
between. Make the other checkout with: git worktree add ../release 643aeb1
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
ROUNDS, SECONDS = 4, 1.2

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

def counted(order, number, rows=BatchOrder.rows):
    print(order.examples.lengths[rows(order, number)].sum(), flush=True)
    return rows(order, number)

BatchOrder.rows = counted
main(["train", *sys.argv[2:]])
"""


def started(name, checkout, flags, env):
    process = subprocess.Popen(
        [sys.executable, "-c", TRAINER, name, *map(str, flags)],
        env=os.environ | env | {"PYTHONPATH": str(checkout / "src")},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
    )
    for _ in range(15):  # the first steps are slow
        process.stdout.readline()
    process.send_signal(signal.SIGSTOP)
    return process


def turn(trainer, *others):
    """Tokens and seconds, over whole steps."""
    for process in (trainer, *others):
        process.send_signal(signal.SIGCONT)
    tokens, pending, began = 0, int(trainer.stdout.readline()), time.monotonic()
    while time.monotonic() - began < SECONDS:
        tokens, pending = tokens + pending, int(trainer.stdout.readline())
    seconds = time.monotonic() - began
    for process in (trainer, *others):
        process.send_signal(signal.SIGSTOP)
    return tokens, seconds


def speeds(flags, checkout, scratch):
    ours, spinning = Path(__file__).resolve().parents[1], {"GOMP_SPINCOUNT": "300000"}
    contenders = {"ours": (ours, {}), "no workers": (ours, spinning), "other": (checkout, {})}
    running = {"busy": subprocess.Popen([sys.executable, "-c", "while True: pass"])}
    running["busy"].send_signal(signal.SIGSTOP)
    try:
        for name, (tree, env) in contenders.items():
            running[name] = started(name, tree, [*flags, "--out", scratch / name], env)
        tokens, seconds = Counter(), Counter()
        for names in [("ours",), ("no workers",), ("other",), ("ours", "busy")] * ROUNDS:
            more, spent = turn(*(running[name] for name in names))
            tokens[names] += more
            seconds[names] += spent
    finally:
        for process in running.values():
            process.kill()
    return [tokens[names] / seconds[names] for names in tokens]


arguments = parser(__doc__)
arguments.add_argument("checkout", type=Path)
arguments.add_argument("--cases", nargs="+", choices=CASES, default=TASKS)
arguments.add_argument("--precision", default="auto")
chosen = arguments.parse_args()
for case in chosen.cases:
    with tempfile.TemporaryDirectory() as scratch:
        flags, _ = CASES[case](chosen.data, Path(scratch))
        budget = flags.index("--minutes")
        epochs = 2 if "--init" in flags else 60 if case.startswith("shapes") else 15
        flags[budget : budget + 2] = ["--epochs", epochs, "--precision", chosen.precision]
        ours, plain, other, beside = speeds(flags, chosen.checkout.resolve(), Path(scratch))
    print(
        f"{case:<20}beside a busy program {beside / ours:.0%}; idle, {ours / other:.2f} times "
        f"the other's speed, and {ours / plain:.2f} times that of torch's own threads",
        flush=True,
    )
