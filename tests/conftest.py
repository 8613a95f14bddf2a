import signal

import pytest

# A shell that runs the tests in the background ignores it, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A test that did not run has shown nothing, so a skip is a failure."""
    report = yield
    if report.skipped:
        report.outcome = "failed"
    return report
