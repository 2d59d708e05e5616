"""One client, and 16 at once, against `toushi serve`: rate, agreement, memory and /health."""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
from common import parser, read_pairs

import toushi

arguments = parser(__doc__)
arguments.add_argument("run", help="a Chinese to English translator")
chosen = arguments.parse_args()
sources, _ = read_pairs(chosen.data / "tatoeba/test.tsv")
sources = sources[::3]
wanted = toushi.load(chosen.run).predict(sources)
command = [sys.executable, "-m", "toushi", "serve", chosen.run, "--port", "0"]
server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
try:
    address = re.search(r"http://\S+", server.stderr.readline())[0]
    client = httpx.Client(base_url=address, timeout=60, trust_env=False)
    for clients in (1, 16) * 2:
        began, waits = time.monotonic(), []
        with ThreadPoolExecutor(clients) as pool:
            asked = [pool.submit(client.post, "/predict", json={"inputs": [s]}) for s in sources]
            while not asked[-1].done():
                waits.append(client.get("/health").raise_for_status().elapsed.total_seconds())
                time.sleep(0.2)
        outputs = [one.result().raise_for_status().json()["outputs"][0] for one in asked]
        print(
            f"{clients} at once: "
            f"{sum(map(str.__eq__, outputs, wanted))} of {len(wanted)} equal, "
            f"{len(wanted) / (time.monotonic() - began):.0f} a second, "
            f"{psutil.Process(server.pid).memory_info().rss / 1e6:.0f} MB, "
            f"/health within {1000 * max(waits):.0f} ms"
        )
finally:
    server.terminate()
