"""Writes an archive for each system, for "Install from file" in Slicer's Extensions Manager."""

import argparse
import json
import re
import runpy
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAME = "RobustRadiomics"
SLICER = "Slicer-5.12"
SYSTEMS = ("linux", "win", "macosx")
# Each option, and its key in the .s4ext file.
ADDRESSES = {"homepage": "homepage", "icon-url": "iconurl", "screenshot-url": "screenshoturls", "repository": "scmurl"}
# On macOS, Slicer takes only the folder that carries its own revision. These are 5.12.0 to 5.12.4.
MACOS_REVISIONS = (34621, 34624, 34625, 34627, 34645)


def shipped_files() -> dict[str, Path]:
    """Each file by its path within Slicer's one folder of scripted modules."""
    manual = [
        file.relative_to(ROOT).as_posix() for file in sorted(ROOT.glob("docs/**/*")) if file.suffix in (".md", ".png")
    ]
    names = ("pyproject.toml", "constraints.txt", "LICENSE", *manual)
    files = {f"RobustRadiomicsLib/{name}": ROOT / name for name in names}
    for folder in (ROOT / "src", *ROOT.glob("Radiomics*")):
        for file in sorted(folder.rglob("*")):
            name = file.relative_to(folder).as_posix()
            if file.is_file() and not re.search(r"^CMakeLists|__pycache__|(^|/)\.", name):
                files[name] = file
    return files


def catalog_entry() -> dict[str, object]:
    return json.loads((ROOT / "packaging" / f"{NAME}.json").read_text(encoding="utf-8"))


def description(addresses: dict[str, str]) -> str:
    """The .s4ext file, from CMakeLists.txt, the catalog entry and the addresses that were given."""
    cmake = re.findall(r'set\(EXTENSION_(\w+) "([^"]+)"', (ROOT / "CMakeLists.txt").read_text(encoding="utf-8"))
    entry = catalog_entry()
    values = {key.lower(): value for key, value in cmake} | {
        "scm": "git",
        "scmrevision": entry["scm_revision"],
        "build_subdirectory": entry["build_subdirectory"],
        "category": entry["category"],
        "enabled": 1,
    }
    return "".join(f"{key} {value}\n" for key, value in (values | addresses).items())


def build(folder: Path, system: str, macos_revisions: list[int], addresses: dict[str, str]) -> Path:
    version = runpy.run_path(str(ROOT / "src/robustrad/__init__.py"))["__version__"]
    in_bundle = [f"{NAME}/Slicer.app/Contents/Extensions-{revision}/{NAME}" for revision in macos_revisions]
    path = folder / f"{NAME}-{version}-{system}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for root in in_bundle if system == "macosx" else [NAME]:
            # Slicer reads the top folder from the first entry, and the extension's name from the first .s4ext.
            archive.writestr(f"{root}/share/{SLICER}/{NAME}.s4ext", description(addresses))
            for name, file in shipped_files().items():
                archive.write(file, f"{root}/lib/{SLICER}/qt-scripted-modules/{name}")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", help="the folder to write to")
    parser.add_argument("--system", choices=SYSTEMS, action="append", help="build for this one only")
    parser.add_argument(
        "--macos-revision", type=int, action="append", default=[], help="slicer.app.revision of a later 5.12 release"
    )
    for option, key in ADDRESSES.items():
        parser.add_argument(f"--{option}", dest=key, metavar="URL", help="shown in the Extensions Manager")
    options = parser.parse_args()
    addresses = {key: url for key in ADDRESSES.values() if (url := getattr(options, key))}
    options.output.mkdir(parents=True, exist_ok=True)
    for system in options.system or SYSTEMS:
        print(build(options.output, system, sorted({*MACOS_REVISIONS, *options.macos_revision}), addresses))
    if options.scmurl:
        entry = json.dumps(catalog_entry() | {"scm_url": options.scmurl}, indent=2)
        (path := options.output / f"{NAME}.json").write_text(f"{entry}\n", encoding="utf-8")
        print(path)


if __name__ == "__main__":
    main()
