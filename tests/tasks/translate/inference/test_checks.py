"""Each check, on a source and a translation."""

from toushi.tasks.translate.inference.checks import find_faults
from toushi.tasks.translate.inference.checks.faults import Expectations


def test_a_broken_character_is_a_fault_unless_the_source_has_it():
    (fault,) = find_faults("a cat", "一只\ufffd", Expectations())
    assert fault.message.code == "broken-character"
    assert find_faults("a \ufffd", "一只\ufffd", Expectations()) == []
