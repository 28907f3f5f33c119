"""Writes the archive for "Install from file" in Slicer's Extensions Manager. One archive serves all three systems."""

import argparse
import json
import re
import runpy
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAME = "RobustRadiomics"
SLICER = "Slicer-5.12"
# On macOS, Slicer takes only the folder that carries its own revision. These are 5.12.0 to 5.12.4.
MACOS_REVISIONS = (34621, 34624, 34625, 34627, 34645)


def shipped_files() -> dict[str, Path]:
    """Each file by its path within Slicer's one folder of scripted modules."""
    files = {f"RobustRadiomicsLib/{name}": ROOT / name for name in ("pyproject.toml", "constraints.txt", "LICENSE")}
    for folder in (ROOT / "src", *ROOT.glob("Radiomics*")):
        for file in sorted(folder.rglob("*")):
            name = file.relative_to(folder).as_posix()
            if file.is_file() and not re.search(r"^CMakeLists|__pycache__|(^|/)\.", name):
                files[name] = file
    return files


def description() -> str:
    """The .s4ext file, from CMakeLists.txt and the catalog entry."""
    cmake = re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', (ROOT / "CMakeLists.txt").read_text(encoding="utf-8"))
    entry = json.loads((ROOT / "packaging" / f"{NAME}.json").read_text(encoding="utf-8"))
    values = {key.lower(): value for key, value in cmake} | {
        "scm": "git",
        "scmurl": entry["scm_url"],
        "scmrevision": entry["scm_revision"],
        "build_subdirectory": entry["build_subdirectory"],
        "category": entry["category"],
        "enabled": 1,
    }
    return "".join(f"{key} {value}\n" for key, value in values.items())


def build(folder: Path, macos_revisions: list[int]) -> Path:
    top = f"{NAME}-{runpy.run_path(str(ROOT / 'src/robustrad/__init__.py'))['__version__']}"
    roots = [top, *(f"{top}/Slicer.app/Contents/Extensions-{revision}/{NAME}" for revision in macos_revisions)]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{top}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for root in roots:
            # Slicer reads the top folder from the first entry, and the extension's name from the first .s4ext.
            archive.writestr(f"{root}/share/{SLICER}/{NAME}.s4ext", description())
            for name, file in shipped_files().items():
                archive.write(file, f"{root}/lib/{SLICER}/qt-scripted-modules/{name}")
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", help="the folder to write to")
    parser.add_argument(
        "--macos-revision", type=int, action="append", default=[], help="slicer.app.revision of a later 5.12 release"
    )
    options = parser.parse_args()
    print(build(options.output, sorted({*MACOS_REVISIONS, *options.macos_revision})))
