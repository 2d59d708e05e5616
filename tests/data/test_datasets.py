import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from toushi.data import datasets
from toushi.data.dataset_list import Dataset

CONTENT = b"cat\tchat\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file that a local server offers as the data set 'pets'."""
    (tmp_path / "site/owner").mkdir(parents=True)
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    files = {"pets.tsv": hashlib.sha256(CONTENT).hexdigest()}
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(datasets, "HOST", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setitem(datasets.DATASETS, "pets", Dataset("Pets", "free", "owner", files, ""))
    yield tmp_path / "site/owner/pets.tsv"
    server.shutdown()
    server.server_close()


def test_a_download_is_checked_and_kept(cli, served, tmp_path):
    served.write_bytes(CONTENT)
    assert cli("datasets", "pets", "--out", tmp_path).out == f"{tmp_path / 'pets/pets.tsv'}\n"
    served.unlink()
    assert cli("datasets", "pets", "--out", tmp_path).code == 0
    assert (tmp_path / "pets/pets.tsv").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("content", "cause"), [(b"other", "checksum"), (None, "Could not download")]
)
def test_a_failed_download_leaves_no_file(cli, served, tmp_path, content, cause):
    if content:
        served.write_bytes(content)
    result = cli("datasets", "pets", "--out", tmp_path)
    assert result.code == 2
    assert cause in result.err
    assert not list(tmp_path.glob("pets/*"))


def test_the_list_gives_the_terms(cli):
    assert "CC BY 2.0 FR" in cli("datasets").out
