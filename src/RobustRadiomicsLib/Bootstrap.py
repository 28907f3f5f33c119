"""The worker process: ``PythonSlicer Bootstrap.py JOB_FOLDER``. It answers the folder's request.json."""

import json
import logging
import os
import sys
import traceback
from importlib import import_module
from pathlib import Path


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text(encoding="utf-8"))
    # Slicer's launcher puts its own packages first, so ours can only be put before them from in here.
    sys.path[:0] = first = [*request["path"], str(Path(__file__).resolve().parents[1])]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*first, os.environ.get("PYTHONPATH")]))
    os.environ.pop("ITK_AUTOLOAD_PATH", None)  # plug-ins built for Slicer's ITK, not for SimpleITK's
    logging.basicConfig(format="%(message)s")

    from robustrad.errors import InputError

    try:
        module, function = request["task"].split(".")
        answer = getattr(import_module(f"RobustRadiomicsLib.worker.{module}"), function)(folder, **request["arguments"])
    except InputError as error:
        answer = {"refusal": str(error)}
    except Exception as error:
        traceback.print_exc()
        answer = {"failure": f"{type(error).__name__}: {error}"}
    (folder / "answer.json").write_text(json.dumps(answer), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
