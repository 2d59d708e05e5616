"""What a stranger to a run is told of it: its scores, and something to try."""

from typing import NamedTuple

from toushi.inspection.scores import ScoreTable, score_table
from toushi.runs.folder import RunFolder
from toushi.runs.format import Summary
from toushi.tasks.exhibits import Example


class Introduction(NamedTuple):
    scores: ScoreTable
    example: Example


def introduce_run(folder: RunFolder, lang: str) -> Introduction:
    scores = score_table(folder.read_summary() or Summary(), folder.read_task_class(), lang)
    return Introduction(scores, folder.read_example() or Example())
