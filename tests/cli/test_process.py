import io
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from toushi.cli.main import main
from toushi.cli.process import has_glibc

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
    not has_glibc() or not Path("/sys/kernel/mm/transparent_hugepage").exists(),
    reason="needs Linux with huge pages",
)
def test_the_commands_heap_asks_for_huge_pages():
    assert "hg" in subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split()


@pytest.mark.parametrize("system", ["win32", "darwin"])
def test_the_command_starts_where_pythons_own_file_cannot_be_opened(cli, monkeypatch, system):
    def refuse():
        raise OSError(22, "Invalid argument", sys.executable)

    monkeypatch.setattr(platform, "libc_ver", refuse)
    monkeypatch.setattr(sys, "platform", system)
    assert cli("--version").code == 0


@pytest.mark.parametrize("code_page", ["cp936", "cp1252"])
def test_redirected_results_and_messages_are_utf8_in_any_code_page(
    translator, monkeypatch, code_page
):
    streams = [io.TextIOWrapper(io.BytesIO(), code_page, newline="\r\n") for _ in range(2)]
    monkeypatch.setattr(sys, "stdout", streams[0])
    monkeypatch.setattr(sys, "stderr", streams[1])
    main(["predict", str(translator.path), "--json", "我有一只鼯。"])
    main(["predict", "我的 模型", "猫"])
    results, messages = (stream.buffer.getvalue().decode("utf-8") for stream in streams)
    assert "鼯" in results
    assert "我的 模型 is not a run" in messages
    assert "\r" not in results + messages


def test_a_reader_that_has_gone_is_no_error(monkeypatch, capsys):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert main(["--version"]) == 0
    assert capsys.readouterr().err == ""
