"""Both ways to ship the extension hold every file, and the archive works on its own."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path

import pytest

from support.slicer_host.binding import QtCore, QtTest, QtWidgets

ROOT = Path(__file__).parents[2]
MODULES = "lib/Slicer-5.12/qt-scripted-modules"
# What Slicer 5.12 bundles and the extension could use, then the host's own stand-ins for the application.
BUNDLED = ["numpy", "scipy", "SimpleITK", "pydicom", "pillow", "packaging", "pip", "vtk", "slicer-core"]
HOST = ["PyQt5", "PyQt5-Qt5", "PyQt5-sip"]

# Slicer's macro as far as files go: those listed, and no others, reach the one shared folder.
SLICER_CONFIG = f"""
set(Slicer_QTSCRIPTEDMODULES_LIB_DIR {MODULES})
foreach(name Slicer_USE_FILE Slicer_EXTENSION_GENERATE_CONFIG Slicer_EXTENSION_CPACK)
  set(${{name}} ${{CMAKE_CURRENT_LIST_DIR}}/nothing.cmake)
endforeach()
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MY "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${{ARGN}})
  foreach(file ${{MY_SCRIPTS}} ${{MY_RESOURCES}})
    configure_file(${{file}} ${{CMAKE_BINARY_DIR}}/{MODULES}/${{file}} COPYONLY)
  endforeach()
endfunction()
"""


def files_under(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def sources():
    folders = [ROOT / "src", *ROOT.glob("Radiomics*")]
    names = {name for folder in folders for name in files_under(folder) if "__pycache__" not in name}
    pins = {f"RobustRadiomicsLib/{name}" for name in ("pyproject.toml", "constraints.txt", "LICENSE")}
    manual = {
        f"RobustRadiomicsLib/docs/{name}" for name in files_under(ROOT / "docs") if name.endswith((".md", ".png"))
    }
    return {name for name in names if not Path(name).name.startswith((".", "CMakeLists"))} | pins | manual


def built(folder, *options):
    command = [sys.executable, "-I", "-S", ROOT / "packaging/build_extension.py", "-o", folder, *options]
    subprocess.run(command, check=True)
    return folder


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    with ExitStack() as stack:
        files = built(tmp_path_factory.mktemp("dist")).iterdir()
        yield {file.stem.rpartition("-")[2]: stack.enter_context(zipfile.ZipFile(file)) for file in files}


def test_the_cmake_build_ships_every_file_and_takes_the_addresses(tmp_path):
    (tmp_path / "SlicerConfig.cmake").write_text(SLICER_CONFIG)
    (tmp_path / "nothing.cmake").write_text('file(WRITE ${CMAKE_BINARY_DIR}/seen "${EXTENSION_HOMEPAGE}")')
    options = [f"-DSlicer_DIR={tmp_path}", "-DEXTENSION_HOMEPAGE=https://host.test/home"]
    subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path / "build", *options], check=True)
    assert files_under(tmp_path / "build" / MODULES) == sources()
    assert (tmp_path / "build/seen").read_text() == "https://host.test/home"


def test_each_systems_archive_has_every_file_where_that_system_looks_and_nothing_else(archives):
    assert archives.keys() == {"linux", "win", "macosx"}
    for system, archive in archives.items():
        names = archive.namelist()
        top = names[0].partition("/")[0]
        assert names[0].endswith("/share/Slicer-5.12/RobustRadiomics.s4ext")
        assert "depends NA\n" in archive.read(names[0]).decode()
        assert "http" not in archive.read(names[0]).decode()
        root = f"{top}/Slicer.app/Contents/Extensions-34627/RobustRadiomics" if system == "macosx" else top
        prefix = f"{root}/{MODULES}/"
        assert {name.removeprefix(prefix) for name in names if name.startswith(prefix)} == sources()
        assert {name.startswith(f"{top}/Slicer.app/") for name in names} == {system == "macosx"}
    # Slicer runs every script at this level as a module.
    assert {name for name in sources() if "/" not in name} == {f"{path.name}.py" for path in ROOT.glob("Radiomics*")}


def test_the_windows_archive_unpacks_within_the_limit_of_260_characters(archives):
    user = "C:/Users/a.user.of.20.letters/AppData/Local/slicer.org/3D Slicer 5.12.4"
    assert (
        max(len(f"{user}/slicer.org/Extensions-34645/RobustRadiomics/{name}") for name in archives["win"].namelist())
        < 240
    )


def test_the_addresses_are_options_and_complete_the_catalog_entry(tmp_path):
    given = {"homepage": "home", "icon-url": "icon.png", "screenshot-url": "panels.png", "repository": "Slicer.git"}
    built(tmp_path, "--system=linux", *(f"--{option}=https://host.test/{name}" for option, name in given.items()))
    with zipfile.ZipFile(*tmp_path.glob("*.zip")) as archive:
        lines = archive.read(archive.namelist()[0]).decode().splitlines()
    keys = ("homepage", "iconurl", "screenshoturls", "scmurl")
    assert {f"{key} https://host.test/{name}" for key, name in zip(keys, given.values(), strict=True)} <= set(lines)
    (name,) = re.findall(r"project\((\w+)\)", (ROOT / "CMakeLists.txt").read_text())
    entry = json.loads((tmp_path / f"{name}.json").read_text())
    required = {"$schema", "category", "scm_url"}
    assert required <= entry.keys() <= required | {"scm_revision", "build_dependencies", "build_subdirectory", "tier"}


def test_a_click_in_each_modules_help_shows_the_manual(modules):
    for module in modules.values():
        box = QtWidgets.QTextBrowser()  # as in Slicer's module panel
        box.setOpenExternalLinks(True)
        box.setHtml(module.helpText)
        box.show()
        for key in (QtCore.Qt.Key.Key_Tab, QtCore.Qt.Key.Key_Return):
            QtTest.QTest.keyClick(box, key)
        assert box.toPlainText().startswith("In 3D Slicer\n")
        box.close()


def bundled_python(folder):
    """An interpreter that sees only what Slicer bundles."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for name in BUNDLED + HOST:
        distribution = metadata.distribution(name)
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(distribution.locate_file(top))
    return folder / "bin/python"


def state_of(folder):
    listed = ((place, names) for place, _, names in os.walk(folder, followlinks=True) if "__pycache__" not in place)
    return {Path(place, name): Path(place, name).stat().st_mtime_ns for place, names in listed for name in names}


def test_the_unpacked_archive_installs_its_packages_privately_and_extracts(archives, tmp_path, monkeypatch):
    archives["linux"].extractall(tmp_path / "extension")
    python = bundled_python(tmp_path / "slicer")
    before = state_of(tmp_path / "slicer")
    monkeypatch.setenv("ROBUSTRAD_SLICER_HOME", str(tmp_path / "a new home"))
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join([str(ROOT / "Testing"), *map(str, tmp_path.glob("slicer/lib/*/site-packages"))])
    )
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    (modules,) = tmp_path.glob(f"extension/*/{MODULES}")
    subprocess.run([python, "-m", "support.slicer_host.first_use", modules], cwd=tmp_path, check=True)

    assert state_of(tmp_path / "slicer") == before
    (private,) = tmp_path.glob("a new home/packages-*")
    installed = {f"{found.name}=={found.version}".lower() for found in metadata.distributions(path=[str(private)])}
    pinned = {line.partition(" ")[0] for line in (ROOT / "constraints.txt").read_text().splitlines()}
    assert {pin.replace("_", "-") for pin in installed} <= pinned
    assert any(tmp_path.glob("a new home/compiled/*/*.nbi"))


def test_a_checkout_works_as_module_paths_without_the_core_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "Testing"))
    command = [bundled_python(tmp_path / "slicer"), "-m", "support.slicer_host.first_use", *ROOT.glob("Radiomics*")]
    subprocess.run([*command, "--no-work"], cwd=tmp_path, check=True)
