from pathlib import Path
from types import SimpleNamespace

import pytest

from toushi import InputError
from toushi.documents.languages import check_language
from toushi.tasks.translate.reading.direction import find_direction


def side_of(targets, language=""):
    """What a run knows that has learned these targets, with each character as a piece."""
    counts = [1] * len(targets)
    preprocessor = SimpleNamespace(
        column_names=[],
        languages=["en", language] if language else [],
        conventions=None,
        tokenizer=SimpleNamespace(pieces=[*targets]),
        statistics=SimpleNamespace(source_counts=counts, target_counts=counts),
    )
    return find_direction(preprocessor, is_fine_tuned=False).target


@pytest.mark.parametrize(
    ("targets", "language", "taken", "refused"),
    [
        ("我们的书", "zh-cn", "zh zh_CN zh-Hans-SG LL und", "zh_TW zh-Hant zh_HK de"),
        ("我们的书", "zh", "zh zh_CN", "zh_TW"),
        ("我们的书", "", "zh zh_CN.UTF-8", "de zh_TW ja"),
        ("我們的書", "", "zh zh_TW zh-Hant", "zh_CN"),
        ("我们的書", "", "zh_CN zh_TW", "de ja ko"),
        ("私たちの本", "", "ja", "de"),
        ("our book", "", "de en_GB fur sr sr@latin be@latin qqq x-1", "zh_CN ru ar hi"),
        ("our book", "en-us", "en_GB", "de"),
    ],
)
def test_a_document_must_ask_for_what_the_run_writes(targets, language, taken, refused):
    side = side_of(targets, language)
    for wanted in ["", *taken.split()]:
        check_language(Path("a.po"), wanted, side)
    for wanted in refused.split():
        with pytest.raises(InputError, match=f"a.po is for '{wanted}'"):
            check_language(Path("a.po"), wanted, side)
