"""The time of a sentence, a completion and a confirmation, when idle and while the model learns."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import httpx
import psutil
from common import parser, read_pairs

CORRECTIONS = 300  # enough to keep it learning
LARGE_FILE = 50_000

arguments = parser(__doc__)
arguments.add_argument("run", help="an English to Chinese translator")
arguments.add_argument("--sentences", type=int, default=150)
chosen = arguments.parse_args()
tests = [*zip(*read_pairs(chosen.data / "software/test.tsv"), strict=True)][::7][: chosen.sentences]
manual = cycle(zip(*read_pairs(chosen.data / "manuals/in-order.tsv"), strict=True))


@contextmanager
def serve(path):
    command = [sys.executable, "-m", "toushi", "serve", chosen.run, "--port=0"]
    server = subprocess.Popen([*command, "--corrections", path], stderr=subprocess.PIPE, text=True)
    try:
        address = next(filter(None, (re.search(r"http://\S+", x) for x in server.stderr)))[0]
        yield httpx.Client(base_url=address, timeout=60, trust_env=False), server.pid
    finally:
        server.terminate()
        server.wait()


def post(client, route, **body):
    """Return the milliseconds."""
    began = time.perf_counter()
    client.post(route, json=body).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def confirm(client):
    source, target = next(manual)
    return post(client, "/corrections", source=source, target=target)


def is_learning(client):
    return client.get("/corrections").json()["learning"]


def wait_until_learned(client):
    began = time.perf_counter()
    while is_learning(client):
        time.sleep(0.05)
    return time.perf_counter() - began


def time_requests(client, while_learning):
    times = {"sentence": [], "completion": []}
    for source, target in tests:
        assert is_learning(client) == while_learning
        times["sentence"].append(post(client, "/predict", inputs=[source]))
        typed = target[: len(target) // 2]
        times["completion"].append(post(client, "/complete", input=source, prefix=typed))
    return times


with TemporaryDirectory() as folder:
    path = Path(folder, "corrections.tmx")
    with serve(path) as (client, pid):
        confirm(client)
        print(
            f"The first correction, at the start, is learned in {wait_until_learned(client):.1f} s"
        )
        waits = []
        for _ in range(5):
            confirm(client)
            waits.append(wait_until_learned(client))
        print(f"One correction is learned in {median(waits):.1f} s")
        time_requests(client, False)  # to warm up
        idle = time_requests(client, False)
        confirming = median(confirm(client) for _ in range(CORRECTIONS))
        learning = time_requests(client, True)
        for name in idle:
            for label, measure in (("median", median), ("95%", lambda x: quantiles(x, n=20)[-1])):
                a, b = measure(idle[name]), measure(learning[name])
                print(f"{name}, {label}: {a:.1f} ms idle, {b:.1f} ms learning ({b / a:.2f} times)")
        processes = psutil.Process(pid), *psutil.Process(pid).children()
        print("Memory:", " + ".join(f"{x.memory_info().rss / 1e6:.0f} MB" for x in processes))

    *head, unit, end = path.read_bytes().splitlines(keepends=True)
    units = (unit.replace(b"<seg>", b"<seg>%d " % number) for number in range(LARGE_FILE))
    path.write_bytes(b"".join([*head, *units, end]))
    with serve(path) as (client, _):
        large = median(confirm(client) for _ in range(CORRECTIONS))
    print(f"Confirming: {confirming:.1f} ms, and {large:.1f} ms with {LARGE_FILE:,} in the file")
