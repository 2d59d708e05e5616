"""Training and decoding time against another checkout's, in turns, on the same model and data.

Make one with: git worktree add ../release 643aeb1
"""

import json
import os
import statistics
import tempfile
from pathlib import Path

from common import parser, python

# The median step, of which each calls two optimizers, and the best search of the test set.
WORK = """
import json, sys, time
from toushi.cli.process import prepare_process
prepare_process()
import toushi
from torch.optim.optimizer import register_optimizer_step_post_hook

data, out, trained = sys.argv[1:]
times = []
register_optimizer_step_post_hook(lambda *_: times.append(time.perf_counter()))
shape = {"d_model": 128, "n_heads": 4, "d_ff": 384, "encoder_layers": 3, "decoder_layers": 2}
recipe = {"steps": 60, "batch_tokens": 2048, "dropout": 0.1}
toushi.train("translate", f"{data}/valid.tsv", f"{data}/test.tsv", out=out, **shape, **recipe)
steps = [after - before for before, after in zip(times[::2], times[2::2])]

run, searches = toushi.load(trained), []
sources = [line.split("\\t")[0] for line in open(f"{data}/test.tsv", encoding="utf-8")]
for _ in range(3):
    began = time.perf_counter()
    run.predict(sources)
    searches.append(time.perf_counter() - began)
print(json.dumps({"training step": sorted(steps)[len(steps) // 2], "beam search": min(searches)}))
"""

arguments = parser(__doc__)
arguments.add_argument("run", type=Path, help="a trained Tatoeba run")
arguments.add_argument("checkout", type=Path)
arguments.add_argument("--rounds", type=int, default=6)
chosen = arguments.parse_args()
trees = {"other": chosen.checkout, "this": Path(__file__).parents[1]}
rounds = []
for number in range(chosen.rounds):
    seconds = {}
    for name in sorted(trees, reverse=number % 2 == 1):
        with tempfile.TemporaryDirectory() as out:
            env = os.environ | {"PYTHONPATH": str(trees[name] / "src")}
            done = python("-c", WORK, chosen.data / "tatoeba", out, chosen.run, env=env)
        seconds[name] = json.loads(done.output)
    rounds.append(seconds)
for work in rounds[0]["this"]:
    ratios = sorted(one["this"][work] / one["other"][work] for one in rounds)
    best = {name: min(one[name][work] for one in rounds) for name in trees}
    print(
        f"{work:<14} best {best['this']:.4f} s against {best['other']:.4f} s; ratio by round: "
        f"median {statistics.median(ratios):.3f}, from {ratios[0]:.3f} to {ratios[-1]:.3f}"
    )
