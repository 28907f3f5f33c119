"""A new user's first minutes, for a process that has only Slicer's packages. Arguments: the module folders."""

import importlib.util
import sys

from support.slicer_host import application, proxy
from support.slicer_host.driver import Driver

assert not any(map(importlib.util.find_spec, ["robustrad", "numba", "pandas", "pydantic"]))
application.start()
folders = [argument for argument in sys.argv[1:] if argument != "--no-work"]
panels = {name: Driver(name) for folder in folders for name in application.load_modules(folder)}
assert len(panels) == 3
assert sys.modules["RobustRadiomicsLib.About"].MANUAL.is_file()

if "--no-work" not in sys.argv:
    from RobustRadiomicsLib.SelfTest import addLesion
    from RobustRadiomicsLib.TableNodes import columnsOf

    addLesion("first", 300)
    addLesion("second", 200)  # so that the worker's own workers must find the private packages too
    panel = panels["RadiomicsRobustness"]
    panel.run("Cohort from scene")
    panel.run("Extract features")
    assert len(application.user.questions) == 1
    assert list(columnsOf(panel.result.main)["original_firstorder_Mean"].round(6)) == [300, 200]
assert not proxy.slot_errors
