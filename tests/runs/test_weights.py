import pytest
import safetensors.torch
import torch

from toushi.runs.weights import StoredWeights, write_weights


@pytest.mark.parametrize("last", [torch.tensor(2.5), torch.empty(0, 3), torch.tensor([7])])
def test_safetensors_reads_what_is_written(tmp_path, last):
    weights, path = {"层.weight": torch.randn(3, 5), "last": last}, tmp_path / "a.safetensors"
    with path.open("wb") as file:
        write_weights(file, weights)
    torch.testing.assert_close(safetensors.torch.load_file(path), weights, atol=0, rtol=0)
    torch.testing.assert_close(dict(StoredWeights(path)), weights, atol=0, rtol=0)
