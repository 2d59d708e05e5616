import platform
import subprocess
import sys
from pathlib import Path

import pytest

# The kernel marks a range that has asked for huge pages with "hg".
PROGRAM = """
import ctypes, re
from toushi.cli.process import prepare_process
prepare_process()
block = ctypes.create_string_buffer(2**24)
ranges = re.findall(r"(?ms)^(\\w+)-(\\w+) .*?^VmFlags:(.*?)$", open("/proc/self/smaps").read())
middle = ctypes.addressof(block) + 2**23
print(*(flags for start, end, flags in ranges if int(start, 16) <= middle < int(end, 16)))
"""


@pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or not Path("/sys/kernel/mm/transparent_hugepage").exists(),
    reason="needs Linux with huge pages",
)
def test_the_commands_heap_asks_for_huge_pages():
    assert "hg" in subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split()
