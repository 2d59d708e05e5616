import ctypes
import sys

import pytest

from toushi.tasks.translate.pipeline.arguments import number_placeholders


def test_python_reads_the_positions_of_braces():
    first, second = number_placeholders(["{}", "{:.1f}"])
    assert f"{second} {first}".format("a", 2) == "2.0 a"


@pytest.mark.skipif(sys.platform != "linux", reason="calls glibc")
def test_c_reads_the_positions_of_printf():
    swapped = " ".join(reversed(number_placeholders(["%d%%", "%.*s", "%5s"])))
    text = ctypes.create_string_buffer(50)
    ctypes.CDLL(None).snprintf(text, 50, swapped.encode(), 7, 2, b"abc", b"x")
    assert text.value == b"    x ab 7%"


@pytest.mark.parametrize(
    "texts", [["%Y", "%d"], ["%2$s", "%1$s"], ["%(a)s", "{b}", "//x/a%20f"], ["%count%", "%d/%m"]]
)
def test_what_does_not_go_by_order_is_left_alone(texts):
    assert number_placeholders(texts) == texts


def test_apples_plural_gets_its_position_before_the_flag():
    assert number_placeholders(["%#@files@", "%@"]) == ["%1$#@files@", "%2$@"]
