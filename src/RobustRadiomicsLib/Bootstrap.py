"""The worker process: ``PythonSlicer Bootstrap.py PACKAGE_FOLDER...``.

Each line of its input names a job's folder, whose request.json it answers. It ends with its input, and so with Slicer.
"""

import gc
import json
import logging
import os
import sys
import traceback
from contextlib import chdir
from importlib import import_module
from pathlib import Path


def main(packages: list[str]) -> None:
    # Slicer's launcher puts its own packages first, so ours can only be put before them from in here.
    sys.path[:0] = first = [*packages, str(Path(__file__).resolve().parents[1])]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*first, os.environ.get("PYTHONPATH")]))
    os.environ.pop("ITK_AUTOLOAD_PATH", None)  # plug-ins built for Slicer's ITK, not for SimpleITK's
    if packages:
        os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(packages[0]).with_name("compiled")))
    logging.basicConfig(format="%(message)s")
    for number, line in enumerate(sys.stdin):
        folder = Path(json.loads(line))
        (folder / "answer.partial").write_text(json.dumps(_answer(folder)), encoding="utf-8")
        (folder / "answer.partial").replace(folder / "answer.json")
        gc.collect()  # A reference cycle may hold a whole scan.
        if not number:
            gc.freeze()  # The libraries need not be searched again.


def _answer(folder: Path) -> dict:
    from robustrad.errors import InputError

    request = json.loads((folder / "request.json").read_text(encoding="utf-8"))
    try:
        module, function = request["task"].split(".")
        task = getattr(import_module(f"RobustRadiomicsLib.worker.{module}"), function)
        with chdir(request["directory"]):
            return task(folder, **request["arguments"])
    except InputError as error:
        return {"refusal": str(error)}
    except Exception as error:
        traceback.print_exc()
        return {"failure": f"{type(error).__name__}: {error}"}


if __name__ == "__main__":
    main(sys.argv[1:])
