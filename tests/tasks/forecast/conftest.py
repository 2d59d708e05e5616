import pytest

from toushi.messages import warn
from toushi.tasks.forecast.reading.reader import Layout, read_series


@pytest.fixture
def read(tmp_path):
    def read_file(text, **layout):
        (tmp_path / "a.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        series, notices = read_series(tmp_path / "a.csv", Layout(**layout))
        for notice in notices:
            warn(notice)
        return series

    return read_file
