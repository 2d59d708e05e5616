"""Open the runs that `compare` is given, one at a time, and score them."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from toushi.api.run import Run
from toushi.comparison.page import render_comparison
from toushi.comparison.sides import ScoredRun, Side, check_side
from toushi.comparison.significance import compare_outcomes
from toushi.comparison.verdict import state_verdict
from toushi.errors import InputError
from toushi.paths import PathLike, Paths, user_path, user_paths
from toushi.runs.layout import find_seed_runs
from toushi.runs.outputs import check_output
from toushi.runs.seeds import SeedsFolder

# A run, a folder of seeds, or a list of runs.
Runs = Run | PathLike | Sequence[Run | PathLike]


def compare_runs(
    given: Sequence[Runs],
    loaders: Sequence[Callable[[Path], Run]],
    data: Sequence[Paths],
    options: dict[str, Any],
    output: PathLike | None,
) -> dict[str, Any]:
    """`given` and `loaders` have an item for each of the two sides."""
    if output is not None:
        check_output(user_path(output), "HTML", user_paths(*data))
    listed = [_list_runs(runs) for runs in given]
    # One run of each side is opened first, so that a mistake is told before any scoring.
    firsts = [_open_run(runs[0], load) for runs, load in zip(listed, loaders, strict=True)]
    task = firsts[0].task
    _require_task(firsts[1], task)
    lower_is_better = firsts[0].task_class.lower_is_better

    def score_run(run: Run) -> ScoredRun:
        _require_task(run, task)
        return ScoredRun(run._folder, run._config, run._score_each_example(data, options))

    sides = []
    for runs, load in zip(listed, loaders, strict=True):
        scored = [score_run(firsts.pop(0)), *(score_run(_open_run(x, load)) for x in runs[1:])]
        sides.append(Side(_name_side(runs), scored))
        check_side(sides[-1])
    first, second = ([run.outcomes for run in side.runs] for side in sides)
    result = {
        "task": task,
        "runs": [side.name for side in sides],
        "seeds": [side.seeds for side in sides],
        **compare_outcomes(first, second, lower_is_better),
    }
    result["better"] = None if result["better"] is None else sides[result["better"]].name
    result["verdict"] = state_verdict(result)
    if output is not None:
        render_comparison(sides, result, lower_is_better).save(output)
    return result


def _list_runs(runs: Runs) -> list[Run | Path]:
    if isinstance(runs, Run):
        return [runs]
    if isinstance(runs, str | os.PathLike):
        folder = SeedsFolder(user_path(runs))
        if not folder.list_runs():
            return [folder.path]
        folder.require_finished()
        return [run.path for run in folder.list_runs()]
    if not runs:
        raise InputError("no-runs-compared", "Give at least one run on each side.")
    return [run for one in runs for run in _list_runs(one)]


def _name_side(runs: Sequence[Run | Path]) -> str:
    """Return their folder's name if they are all its seeds, and else their own names."""
    paths = [Path(run.path) if isinstance(run, Run) else run for run in runs]
    if len(paths) > 1 and paths == [*find_seed_runs(paths[0].parent).values()]:
        return str(paths[0].parent)
    return ", ".join(map(str, paths))


def _open_run(run: Run | Path, load: Callable[[Path], Run]) -> Run:
    return run if isinstance(run, Run) else load(run)


def _require_task(run: Run, task: str) -> None:
    if run.task != task:
        raise InputError(
            "different-tasks-compared",
            "A '{first}' run cannot be compared with a '{second}' run.",
            first=task,
            second=run.task,
        )
