"""How often `compare` calls 3 seeds against 3 others significant: with the same settings, and
where one side has half the steps. The models are tiny, so that there can be many runs.

Each trial has runs of its own, unless --pool is given. `simulation` needs no training.
"""

import random
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
from common import parser

import toushi
from toushi.comparison import significance
from toushi.comparison.significance import compare_outcomes
from toushi.messages import muted
from toushi.models.outputs import Outcome, Outcomes

TRIALS = 20
SEEDS = 3
MODEL = {"d_model": 32, "d_ff": 64, "n_heads": 2, "threads": 1, "device": "cpu"}
# For each task: its training and test files, how many lines of each are used, and its settings.
CASES = {
    "tag": (
        ("tagging/en_atis-ud-dev.conllu", None),
        ("tagging/en_atis-ud-test.conllu", None),
        {"steps": 40},
    ),
    "translate": (
        ("tatoeba/train.tsv", 1000),
        ("tatoeba/valid.tsv", 200),
        {"steps": 300, "encoder_layers": 1, "decoder_layers": 1, "batch_tokens": 256},
    ),
    "lm": (
        ("text/shakespeare.txt", 3000),
        ("text/shakespeare.txt", -1000),
        {"steps": 60, "decoder_layers": 1, "max_length": 32, "batch_tokens": 256},
    ),
    "forecast": (
        ("series/daily-min-temperatures.csv", 2500),
        ("series/daily-min-temperatures.csv", -1000),
        {"steps": 40, "horizon": 7},
    ),
}
# The deviations that seeds give to each side's score, and that examples give to the difference.
SIMULATED = {
    "no effect of seeds": (0, 0, 0),
    "seeds matter": (3, 3, 0),
    "one side's seeds matter": (0, 5, 0),
    "seeds and examples matter": (1, 1, 2),
}


def copy_lines(source, count, target):
    """Copy the first `count` lines, or the last if it is negative. A CSV keeps its header."""
    lines = source.read_text("utf-8").splitlines(keepends=True)
    header = [lines.pop(0)] if source.suffix == ".csv" else []
    kept = lines[count:] if count and count < 0 else lines[:count]
    target = target.with_suffix(source.suffix)
    target.write_text("".join(header + kept), "utf-8")
    return target


def deal(runs, size, is_pooled):
    """Yield `size` runs for each trial."""
    generator = random.Random(0)
    remaining = iter(runs)
    for _ in range(TRIALS):
        yield generator.sample(runs, size) if is_pooled else list(islice(remaining, size))


def measure(task, data, pool, work):
    *files, settings = CASES[task]
    train, test = (
        copy_lines(data / file, count, work / name)
        for name, (file, count) in zip(("train", "test"), files, strict=True)
    )

    def score_seeds(seed, seeds, steps):
        chosen = MODEL | settings | {"seed": seed, "seeds": seeds, "steps": steps}
        runs = toushi.train(task, train, out=work / f"steps-{steps}", **chosen)
        # As `compare` does, but each run is scored only once.
        return [run._score_each_example([test], {}) for run in runs]

    count = pool or 2 * SEEDS * TRIALS
    whole = score_seeds(1, count, settings["steps"])
    half = score_seeds(1001, count // 2, settings["steps"] // 2)
    is_lower_better = toushi.load(
        work / f"steps-{settings['steps']}/seed-1"
    ).task_class.lower_is_better
    alarms = single_alarms = found = 0
    gaps = []
    for six, three in zip(deal(whole, 2 * SEEDS, pool), deal(half, SEEDS, pool), strict=True):
        a, b = six[:SEEDS], six[SEEDS:]
        alarms += compare_outcomes(a, b, is_lower_better)["significant"]
        single_alarms += compare_outcomes(a[:1], b[:1], is_lower_better)["significant"]
        result = compare_outcomes(a, three, is_lower_better)
        found += result["significant"] and result["better"] == 0
        gaps.append([*result["scores"], np.var(result["seed_scores"], axis=1, ddof=1).mean()])
    score, half_score, variance = np.mean(gaps, axis=0)
    print(
        f"{task}, {len(whole)} + {len(half)} runs, of {TRIALS} trials: same settings {alarms} "
        f"(one run against one: {single_alarms}); half the steps {found}. {result['metric']} "
        f"{score:.4g} and {half_score:.4g}, deviation of seeds {variance**0.5:.2g}",
        flush=True,
    )


def simulate(examples=50):
    """Scores are synthetic. Besides those of SIMULATED, each run's score has a deviation of 1."""
    significance.RESAMPLES = 100
    generator = np.random.default_rng(0)

    def draw_side(mean, by_seed, by_example):
        scores = generator.normal(mean, by_seed, (SEEDS, 1))
        scores = scores + generator.normal(0, by_example * (examples / 2) ** 0.5, examples)
        scores = scores + generator.normal(0, examples**0.5, (SEEDS, examples))
        return [
            Outcomes("mean", {n: Outcome("", "", "", x, (x, 1)) for n, x in enumerate(run)})
            for run in scores.tolist()
        ]

    def find_rate(gain, trials, first, second, by_example):
        sides = (
            (draw_side(0, first, by_example), draw_side(gain, second, by_example))
            for _ in range(trials)
        )
        return np.mean([compare_outcomes(a, b, False)["significant"] for a, b in sides])

    for name, (first, second, by_example) in SIMULATED.items():
        deviation = (1 + (first**2 + second**2) / 2) ** 0.5
        alarms = find_rate(0, 1000, first, second, by_example)
        found = find_rate(4 * deviation, 200, first, second, by_example)
        print(f"{name}: false alarms {alarms:.1%}; a gap of 4 deviations is found {found:.0%}")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("cases", nargs="+", choices=[*CASES, "simulation"])
    arguments.add_argument("--pool", type=int, help="draw from this many runs, and half as many")
    chosen = arguments.parse_args()
    for case in chosen.cases:
        if case == "simulation":
            simulate()
            continue
        with tempfile.TemporaryDirectory() as work, muted():
            measure(case, chosen.data, chosen.pool, Path(work))
