"""Compare a source with its finished translation.

A check sees only the two texts, so it catches what the pipeline missed, and holds for any model.
To add one, write a `Check` in a file of its own, and name it in `CHECKS` and `CHECK_NAMES`.
"""

from toushi.messages import Message
from toushi.tasks.translate.inference.checks.amounts import check_amounts
from toushi.tasks.translate.inference.checks.characters import check_characters
from toushi.tasks.translate.inference.checks.code import check_code
from toushi.tasks.translate.inference.checks.faults import Check, Expectations, Fault
from toushi.tasks.translate.inference.checks.language import check_language
from toushi.tasks.translate.inference.checks.length import check_length
from toushi.tasks.translate.inference.checks.marks import check_marks
from toushi.tasks.translate.inference.checks.repetition import check_repetition
from toushi.tasks.translate.inference.checks.terms import check_terms, hide_terms

CHECKS: dict[str, Check] = {
    "amounts": check_amounts,
    "characters": check_characters,
    "code": check_code,
    "marks": check_marks,
    "language": check_language,
    "repetition": check_repetition,
    "length": check_length,
}
CHECK_NAMES = {
    "amounts": Message("check-of-amounts", "amounts"),
    "characters": Message("check-of-characters", "characters"),
    "code": Message("check-of-code", "code"),
    "marks": Message("check-of-marks", "marks"),
    "language": Message("check-of-language", "language"),
    "repetition": Message("check-of-repetition", "repetition"),
    "length": Message("check-of-length", "length"),
}


def find_faults(source: str, output: str, expected: Expectations) -> list[Fault]:
    """The user's terms come first. No other check may object to them, so they are then hidden."""
    faults: list[Fault] = []
    if expected.terms and (terms := expected.terms(source)):
        faults += check_terms(terms, output)
        source, output = hide_terms(terms, source, output)
    for name, check in CHECKS.items():
        if name not in expected.skipped:
            faults += check(source, output, expected)
    return faults
