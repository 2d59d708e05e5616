import pytest

from toushi.tasks.forecast.reading.reader import Layout, read_series


@pytest.fixture
def read(tmp_path):
    def read_file(text, **layout):
        (tmp_path / "a.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_series(tmp_path / "a.csv", Layout(**layout))

    return read_file
