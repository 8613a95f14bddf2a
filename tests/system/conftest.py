import pytest

from harness import Herd


@pytest.fixture
def herd(tmp_path):
    """An empty home with no server."""
    herd = Herd(tmp_path)
    yield herd
    herd.close()


@pytest.fixture
def served(herd):
    return herd.serve()
