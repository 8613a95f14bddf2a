import os
import tempfile

import pytest

from harness import ROOT, Herd


def pytest_collection_modifyitems():
    if "TESTBED_USER" not in os.environ:
        raise pytest.UsageError("the cluster tests need the testbed. Start them with tests/cluster/run.")


@pytest.fixture
def herd():
    """An empty home of the ordinary user, under a name that needs quoting."""
    herd = Herd(tempfile.mkdtemp(prefix="it's 100%j $α #", dir=ROOT / "work"), user=os.environ["TESTBED_USER"])
    yield herd
    herd.close()
