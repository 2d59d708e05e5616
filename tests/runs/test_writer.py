"""The next write removes the draft of a writer that was killed, and of no other."""

import errno
import subprocess
import sys

import filelock
import pytest

from toushi.runs.writer import require_empty, whole_file, whole_folder

WRITER = """
import sys
from pathlib import Path
from toushi.runs.writer import whole_file, whole_folder

folder = Path(sys.argv[1])
with whole_file(folder / "theirs.txt") as file, whole_folder(folder) as draft:
    file.write(b"file")
    (draft / "inner.txt").write_bytes(b"folder")
    print("writing", flush=True)
    sys.stdin.read()
"""


def write_file(folder):
    with whole_file(folder / "ours.txt") as file:
        file.write(b"ours")


def write_folder(folder):
    with whole_folder(folder) as draft:
        (draft / "ours.txt").write_bytes(b"ours")


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def writer(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"writing"
        yield process


@pytest.mark.parametrize("write", [write_file, write_folder])
def test_the_drafts_of_a_killed_writer_are_removed(tmp_path, writer, write):
    writer.kill()
    writer.wait()
    assert contents(tmp_path)
    require_empty(tmp_path)
    (tmp_path / ".toushi-notes.partial").write_bytes(b"no draft")
    write(tmp_path)
    assert contents(tmp_path) == {"ours.txt": b"ours", ".toushi-notes.partial": b"no draft"}


def test_the_drafts_of_a_living_writer_stay(tmp_path, writer):
    write_file(tmp_path)
    writer.communicate()
    assert contents(tmp_path) == {
        "ours.txt": b"ours",
        "theirs.txt": b"file",
        "inner.txt": b"folder",
    }


def test_without_locks_files_are_written_and_no_draft_is_touched(tmp_path, monkeypatch):
    def refuse(lock):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    with whole_file(tmp_path / "theirs.txt") as file:
        file.write(b"file")
        write_file(tmp_path)
    assert contents(tmp_path) == {"ours.txt": b"ours", "theirs.txt": b"file"}
