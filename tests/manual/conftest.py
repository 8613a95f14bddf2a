import pytest

from manual.examples import make_hub


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    return make_hub(tmp_path_factory.mktemp("hub"))
