import os
import subprocess
import sys

import pytest
import safetensors.torch
import torch

from toushi.runs.weights import StoredWeights, write_tensors

WRITE_OVER_A_LIMIT = """
import pathlib, resource, sys, torch
from toushi.runs.weights import write_tensors
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
try:
    write_tensors(pathlib.Path(sys.argv[1]), {"x": torch.zeros(9000)})
except OSError as error:
    print(error.strerror)
"""
on_posix = pytest.mark.skipif(os.name != "posix", reason="It needs POSIX limits and permissions.")


@pytest.mark.parametrize("last", [torch.tensor(2.5), torch.empty(0, 3), torch.tensor([7])])
def test_what_is_written_is_read_back(tmp_path, last):
    weights = {"层.weight": torch.randn(3, 5), "last": last}
    write_tensors(path := tmp_path / "模型.safetensors", weights)
    torch.testing.assert_close(safetensors.torch.load_file(path), weights, atol=0, rtol=0)
    torch.testing.assert_close(dict(StoredWeights(path)), weights, atol=0, rtol=0)
    assert list(tmp_path.iterdir()) == [path]


@on_posix
def test_a_new_file_has_the_usual_permissions_and_an_old_one_keeps_its_own(tmp_path):
    (tmp_path / "plain").touch()
    write_tensors(path := tmp_path / "weights", {"x": torch.zeros(1)})
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    path.chmod(0o640)
    write_tensors(path, {"x": torch.ones(1)})
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.slow
@on_posix
def test_a_write_that_fails_names_the_cause_and_leaves_the_old_file(tmp_path):
    (path := tmp_path / "weights").write_bytes(b"before")
    command = [sys.executable, "-c", WRITE_OVER_A_LIMIT, path]
    assert subprocess.check_output(command, text=True).startswith("File too large")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"before", [path])
