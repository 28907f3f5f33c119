from functools import partial
from pathlib import Path

import pytest

slicer = pytest.importorskip("slicer", reason="slicer-core has no wheel for this system")

from support.slicer_host import application, proxy  # noqa: E402
from support.slicer_host.binding import QtCore  # noqa: E402
from support.slicer_host.driver import Driver  # noqa: E402

application.start()
MODULES = {}
for folder in sorted(Path(__file__).parents[2].glob("Radiomics*")):
    MODULES |= application.load_modules(folder)


@pytest.fixture
def modules():
    return MODULES


def without_the_tests_home(setup, packages):
    """Lets one worker serve many tests, as it serves a whole session of Slicer. Starting one takes seconds."""
    python, packages, environment = setup(packages)
    ours = ("ROBUSTRAD_SLICER_HOME", "PYTEST_CURRENT_TEST")
    return python, len(packages), {name: value for name, value in environment.items() if name not in ours}


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """An empty scene and a fresh home, whose empty package folder leaves the worker with the tests' own packages."""
    from RobustRadiomicsLib import WorkerProcess
    from RobustRadiomicsLib.Installation import Installation

    monkeypatch.setenv("ROBUSTRAD_SLICER_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")  # shares the other tests' compiled kernels
    Installation().folder.mkdir(parents=True)
    monkeypatch.setattr(WorkerProcess, "_setup", partial(without_the_tests_home, WorkerProcess._setup))
    slicer.mrmlScene.Clear(0)
    QtCore.QSettings().clear()
    application.user.__init__()
    application.services.reset()
    yield application.user
    errors, proxy.slot_errors[:] = proxy.slot_errors[:], []
    if errors:
        raise ExceptionGroup("Slicer would have swallowed these", errors)


@pytest.fixture
def open_panel(user):
    drivers = []

    def open_one(module):
        drivers.append(Driver(module))
        return drivers[-1]

    yield open_one
    for driver in drivers:
        application.close_panel(driver.widget)


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    from robustrad.study.synthetic import write_cohort

    return write_cohort(tmp_path_factory.mktemp("cohort"), patients=24)


@pytest.fixture
def no_work(monkeypatch):
    """Buttons start nothing, and ``panels.started`` tells what they would have."""
    from RobustRadiomicsLib.Job import JobError
    from RobustRadiomicsLib.Logic import RadiomicsLogic

    def start(logic, task, source=None, **arguments):
        logic.asked = {"task": task, "source": source, **arguments}
        raise JobError("Not started.")

    monkeypatch.setattr(RadiomicsLogic, "start", start)
