"""One side of a comparison: a run, or several that differ only in their seeds."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from toushi.errors import InputError
from toushi.messages import warn
from toushi.models.outputs import Outcomes
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config

_OF_ONE_RUN = ("seed", "seeds")


class ScoredRun(NamedTuple):
    """What a comparison needs of a run, once its model has been let go."""

    folder: RunFolder
    config: Config
    outcomes: Outcomes


class Side(NamedTuple):
    name: str
    runs: Sequence[ScoredRun]

    @property
    def seeds(self) -> list[int]:
        return [run.config.recipe.seed for run in self.runs]


def check_side(side: Side) -> None:
    """The test takes all that differs between a side's runs for the effect of the seed."""
    if len(set(side.seeds)) < len(side.seeds):
        raise InputError(
            "seed-repeated",
            "Two runs of {name} have the same seed, so they cannot show how much seeds differ. "
            "Give each run a seed of its own.",
            name=side.name,
        )
    if differing := find_differences([_describe_request(run.config) for run in side.runs]):
        warn(
            "seeds-differ-in-settings",
            "The runs of {name} differ in more than their seeds: {settings}. The test counts "
            "that as chance.",
            name=side.name,
            settings=", ".join(differing),
        )


def find_differences(descriptions: Sequence[dict[str, Any]]) -> list[str]:
    """Return the names whose values are not the same in all the descriptions."""
    names = dict.fromkeys(name for one in descriptions for name in one if name not in _OF_ONE_RUN)
    return [name for name in names if len({repr(one.get(name)) for one in descriptions}) > 1]


def describe_settings(config: Config) -> dict[str, Any]:
    """Return what the user asked for, and what toushi chose from that."""
    chosen = asdict(config.architecture) | asdict(config.recipe)
    return _describe_request(config) | {"data": ", ".join(config.data)} | chosen


def _describe_request(config: Config) -> dict[str, Any]:
    declared = config.settings.declared
    given = config.settings.given_values().items()
    request = {name: value for name, value in given if declared[name].group != "machine"}
    if function := config.modified_by:
        request["modify"] = f"{function.name} ({function.checksum[:8]})"
    if config.corrections:
        request["corrections"] = ", ".join(x for files in config.corrections for x in files.paths)
    checksums = (config.fingerprints.get(path, "")[:8] for path in config.data)
    return request | {"data_checksum": ", ".join(checksums)}
