"""Each lab on three seeds: its time, and the numbers that its explanation quotes."""

import json

from common import toushi

for name in json.loads(toushi("lab", "--json").output)["labs"]:
    for seed in (1, 2, 3):
        run = toushi("lab", name, "--seed", seed, "--json")
        results = json.loads(run.output)["results"]
        numbers = (f"{key} {value:.3g}" for key, value in results.items() if type(value) is float)
        print(f"{name}, seed {seed}, {run.seconds:.0f} s:", *numbers, flush=True)
