import os
import tempfile

import pytest

from cluster.schedulers import SCHEDULERS
from harness import ROOT, Herd, wait_until


def pytest_collection_modifyitems():
    if "TESTBED_USER" not in os.environ:
        raise pytest.UsageError("the cluster tests need the testbed. Start them with tests/cluster/run.")


@pytest.fixture
def herd():
    """An empty home of the ordinary user, under a name that needs quoting."""
    herd = Herd(tempfile.mkdtemp(prefix="it's 100%j $α #", dir=ROOT / "work"), user=os.environ["TESTBED_USER"])
    yield herd
    herd.close()


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in SCHEDULERS])
def scheduler(request, herd):
    """Every test ends with no job of ours left, and with a bystander's job untouched."""
    scheduler = SCHEDULERS[request.param](herd)
    bystander = scheduler.submit_bystander(gpus=1)
    yield scheduler
    try:
        herd.close()
        assert scheduler.queue() == [bystander]
    finally:
        for job in scheduler.queue():
            scheduler.remove(job)
        wait_until(lambda: not scheduler.queue())
