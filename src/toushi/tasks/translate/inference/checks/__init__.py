"""Compare a source with its finished translation.

A check sees only the two texts, so it catches what the pipeline missed, and holds for any model.
To add one, write a `Check` in a file of its own, and name it in `CHECKS`.
"""

from toushi.tasks.translate.inference.checks.amounts import check_amounts
from toushi.tasks.translate.inference.checks.characters import check_characters
from toushi.tasks.translate.inference.checks.faults import Check, Expectations, Fault

CHECKS: dict[str, Check] = {
    "amounts": check_amounts,
    "characters": check_characters,
}


def find_faults(source: str, output: str, expected: Expectations) -> list[Fault]:
    return [fault for check in CHECKS.values() for fault in check(source, output, expected)]
