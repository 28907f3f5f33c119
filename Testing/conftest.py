import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real public data."""
    if "ROBUSTRAD_DATA" not in os.environ:
        pytest.skip("set ROBUSTRAD_DATA to the folder of public data")
    return Path(os.environ["ROBUSTRAD_DATA"])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("ROBUSTRAD_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped in this run: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def pyradiomics():
    """Skips the test where PyRadiomics cannot be run."""
    from robustrad.errors import InputError
    from robustrad.jobs.reference import reference_version

    try:
        reference_version()
    except InputError:
        pytest.skip("PyRadiomics is not installed; run 'make reference'")
