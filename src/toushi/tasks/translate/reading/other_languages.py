"""Notice a file that names other languages than the run's, or than the other files'."""

from collections.abc import Sequence

from toushi.data.readers.column_names import column_language, is_same_language
from toushi.messages import warn
from toushi.tasks.translate.reading.bitexts.unit import named_language


def find_named_languages(codes: Sequence[str], column_names: Sequence[str] = ()) -> list[str]:
    """Return the languages of the source and the target. One that is not named is ''."""
    if any(code.endswith("-x-target") for code in codes):  # the file names one language twice
        return ["", ""]
    found = [*map(named_language, codes)] or [*map(column_language, column_names)]
    return found if len(found) == 2 else ["", ""]


def warn_of_other_languages(name: str, found: Sequence[str], expected: Sequence[str]) -> None:
    """This is no refusal, since the run's languages may be a guess, and a mix may be meant."""
    if _differ(found, expected):
        warn(
            "file-in-other-languages",
            "{name} goes from {source} into {target}, but the run's data goes from {run_source} "
            "into {run_target}. Check that this is the right file.",
            name=name,
            source=found[0] or "?",
            target=found[1] or "?",
            run_source=expected[0] or "?",
            run_target=expected[1] or "?",
        )


def _differ(first: Sequence[str], second: Sequence[str]) -> bool:
    return any(a and b and not is_same_language(a, b) for a, b in zip(first, second, strict=True))
