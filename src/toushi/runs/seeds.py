"""The folder that `train --seeds` makes: seed-1, seed-2 and so on, each an ordinary run.

It has no file of its own. The first run's settings say how many runs there should be.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from torch import nn

from toushi.errors import InputError, writing_to
from toushi.paths import quote_path
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config
from toushi.runs.layout import CHECKPOINTS, CONFIG, EVENTS, LOCK, find_seed_runs
from toushi.runs.writer import require_empty
from toushi.tasks.base import Task


class SeedsFolder:
    def __init__(self, path: Path, **trusted: Any) -> None:
        """`trusted` has the keywords with which `RunFolder` opens each run."""
        self.path = path
        self._trusted = trusted

    def list_runs(self) -> list[RunFolder]:
        """Return the runs that have begun, in the order of their seeds."""
        return [RunFolder(path, **self._trusted) for path in find_seed_runs(self.path).values()]

    def list_missing_seeds(self) -> list[int]:
        """Return the seeds whose runs have not begun."""
        begun = find_seed_runs(self.path)
        count = self.list_runs()[0].read_config().config.settings.seeds or 0
        return [seed for seed in range(min(begun), min(begun) + count) if seed not in begun]

    def list_unfinished_runs(self) -> list[RunFolder]:
        summaries = ((run, run.read_summary()) for run in self.list_runs())
        return [run for run, summary in summaries if summary and not summary.metrics]

    def require_finished(self) -> None:
        if self.list_unfinished_runs() or self.list_missing_seeds():
            raise InputError(
                "seeds-unfinished",
                "Not all the runs of {path} are finished. Finish them: toushi resume {path}",
                path=quote_path(self.path),
            )

    def check_free(self, overwrite: bool, inputs: Sequence[Path]) -> list[RunFolder]:
        """Refuse a place where new runs would destroy something. Return the runs to replace."""
        single = RunFolder(self.path)
        if single.is_run():
            single.check_free(overwrite, inputs)
            return [single]
        old_runs = [run for run in self.list_runs() if run.is_run()]
        if not old_runs:
            require_empty(self.path)
        _check_replaceable(self.path, old_runs, overwrite, inputs)
        return old_runs

    def place_run(self, seed: int, replaces: Sequence[RunFolder] = ()) -> RunFolder:
        """Return the folder for a new run. The runs in `replaces` go when that run is created."""
        return _NewSeedRun(self.path / f"seed-{seed}", replaces, **self._trusted)

    def place_single_run(self) -> RunFolder:
        """Return this folder itself, for a run without seeds. It replaces the runs of any seeds."""
        if old_runs := [run for run in self.list_runs() if run.is_run()]:
            return _RunInPlaceOfSeeds(self.path, old_runs, **self._trusted)
        return RunFolder(self.path, **self._trusted)


class _ReplacingRun(RunFolder):
    def __init__(self, path: Path, replaces: Sequence[RunFolder], **trusted: Any) -> None:
        super().__init__(path, **trusted)
        self._others = [run for run in replaces if run.path != path]

    def create(
        self, config: Config, task: Task[Any], model: nn.Module, more: dict[str, bytes]
    ) -> None:
        """Only now is the data known to be good. Old and new runs never share the folder."""
        for run in self._others:
            with run.lock():  # which refuses if another process is training it
                pass
        for run in reversed(self._others):
            _remove_run(run)
        super().create(config, task, model, more)


class _NewSeedRun(_ReplacingRun):
    def check_free(self, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
        if self.is_run():  # otherwise it holds at most the user's files, from beside an old run
            super().check_free(overwrite, inputs)


class _RunInPlaceOfSeeds(_ReplacingRun):
    def check_free(self, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
        _check_replaceable(self.path, self._others, overwrite, [*inputs])


def _check_replaceable(
    path: Path, runs: Sequence[RunFolder], overwrite: bool, inputs: Sequence[Path]
) -> None:
    if runs and not overwrite:
        raise InputError(
            "seeds-exist",
            "{path} already holds runs. Choose another --out, replace them with --overwrite, "
            "or go on with: toushi resume {path}",
            path=quote_path(path),
        )
    for run in runs:
        run.check_free(overwrite, inputs)


def _remove_run(run: RunFolder) -> None:
    """Delete the run's own files, and then its folders if nothing else is in them."""
    with writing_to(run.path):
        for file in [run.path / CONFIG, *run.list_own_files(), run.path / LOCK]:
            file.unlink(missing_ok=True)
    for folder in (run.path / CHECKPOINTS, run.path / EVENTS, run.path):
        with suppress(OSError):
            folder.rmdir()
