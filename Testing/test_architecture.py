"""What docs/architecture.md promises a contributor."""

import ast
import os
import re
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pandas as pd
from mypy import api

import robustrad
from robustrad.study.synthetic import write_cohort

ROOT = Path(__file__).parents[1]
PACKAGE = Path(robustrad.__file__).parent


def test_no_modules_import_each_other_in_a_circle():
    for package in ("robustrad", "RobustRadiomicsLib"):
        graph = grimp.build_graph(package, cache_dir=None)
        imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
        assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules) > 30


def test_only_the_users_keywords_are_of_any_type_in_a_study():
    loose = [
        f"{path.name}: {function.name}"
        for path in (PACKAGE / "study").rglob("*.py")
        for function in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(function, ast.FunctionDef)
        for hint in (function.returns, *(given.annotation for given in function.args.args + function.args.kwonlyargs))
        if hint and re.search(r"\bAny\b", ast.unparse(hint))
    ]
    assert loose == []


def test_a_type_checker_knows_the_public_names(tmp_path, monkeypatch):
    (program := tmp_path / "program.py").write_text(
        "import robustrad\n"
        "robustrad.trian('features.csv')\n"
        "robustrad.train('features.csv', seed='one')\n"
        "robustrad.train('features.csv', seed=1, repeats=2).metrics\n"
        "robustrad.extract('cohort.csv').table\n"
        "robustrad.extract('ct.nii', 'mask.nii')['original_firstorder_Mean'] + 1\n"
    )
    monkeypatch.chdir(ROOT)
    assert re.findall(r"program.py:(\d): error: .*\[(.*)\]", api.run([str(program)])[0]) == [
        ("2", "attr-defined"),
        ("3", "arg-type"),
    ]


def test_the_manuals_new_step_becomes_a_command_and_a_step_of_a_study(tmp_path):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").partition("## Adding a step")[2]
    settings, section, step, entry = re.findall(r"^```py\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[:4]
    package = shutil.copytree(PACKAGE, tmp_path / "robustrad")
    source = (package / "settings/study.py").read_text(encoding="utf-8")
    source = source.replace("@dataclass", f"{settings}\n@dataclass", 1).replace(
        "    model: M", f"    {section}    model: M"
    )
    (package / "settings/study.py").write_text(source, encoding="utf-8")
    (package / "study/steps/extremes.py").write_text(step)
    with (package / "__init__.pyi").open("a") as stub:
        stub.write(entry)
    cohort = write_cohort(tmp_path / "scans", patients=4)

    def largest(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        line = [sys.executable, "-m", "robustrad", *arguments, "-o", tmp_path / arguments[0]]
        subprocess.run(line, env=environment, check=True, capture_output=True)
        found, features = (pd.read_csv(tmp_path / arguments[0] / f"{name}.csv") for name in ("extremes", "features"))
        assert len(found) == 2
        assert found["original_firstorder_Mean"].tolist() == features["original_firstorder_Mean"].nlargest(2).tolist()

    largest("extremes", cohort, "--count", "2")
    largest("run", cohort, "--steps", "extremes", "--extremes-count", "2", "--jobs", "1")
