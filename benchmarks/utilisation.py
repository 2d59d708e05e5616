"""Training's FLOP/s as a share of this machine's rate for the very same matrix products.

Uses the model and the batches of a trained Tatoeba run, and lists where a step's time goes.
"""

import time
from collections import Counter
from pathlib import Path

from common import parser

from toushi.cli.process import prepare_process

prepare_process()  # as the command does, before torch loads

import torch  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from toushi.runs.folder import RunFolder  # noqa: E402
from toushi.training.distributed import World  # noqa: E402
from toushi.training.hardware import Hardware  # noqa: E402
from toushi.training.job import Job  # noqa: E402
from toushi.training.planning import batch_order  # noqa: E402
from toushi.training.trainer import Trainer  # noqa: E402

PRODUCTS = ("mm", "addmm", "bmm", "baddbmm")


class Products(TorchDispatchMode):
    """Keeps every matrix product that runs, with its operands."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        if operation.overloadpacket.__name__ in PRODUCTS:
            self.calls.append((operation, arguments, keywords or {}))
        return operation(*arguments, **keywords or {})


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


arguments = parser(__doc__)
arguments.add_argument("run", type=Path)
chosen = arguments.parse_args()
config, task, model = RunFolder(chosen.run).open()
examples = task.examples(task.read([chosen.data / "tatoeba/train.tsv"], None), training=True)
order = batch_order(config.recipe, examples)
hardware = Hardware.choose(config.settings, World())
trainer = Trainer(Job(RunFolder(chosen.run), config, task, World(), hardware, 0), model)

flops = step_time = product_time = 0
for number in range(30):

    def step(number=number):
        trainer.update([order.batch(number)], 1e-4, number + 1)

    with Products() as products:
        step()

    @torch.no_grad()
    def replay(calls=products.calls):
        for operation, operands, keywords in calls:
            operation(*operands, **keywords)

    flops += sum(2 * xs[-2].numel() * xs[-1].size(-1) for _, xs, _ in products.calls)
    step_time += seconds(step)
    product_time += seconds(replay)

print(f"{config.architecture.describe()}; {trainer.hardware.describe()}")
print(f"training {flops / step_time / 1e9:.0f} GFLOP/s, {step_time / 30 * 1e3:.0f} ms a step")
print(f"its products alone {flops / product_time / 1e9:.0f} GFLOP/s")
print(f"share of the limit {product_time / step_time:.0%}")
with torch.profiler.profile() as profile:
    for number in range(20, 30):
        step(number)
times = Counter({event.key: event.self_cpu_time_total for event in profile.key_averages()})
print(*(f"  {name:<40}{t / times.total():.1%}" for name, t in times.most_common(16)), sep="\n")
