"""What could take all memory, time or disk is refused or bounded, and a read-only installation runs."""

import io
import json
import os
import shutil
import struct
import subprocess
import sys
import tempfile
import time
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import robustrad
from robustrad.errors import InputError
from robustrad.features.patches import dictionary
from robustrad.model import file as model_file
from robustrad.runtime import cache
from robustrad.study.synthetic import write_cohort
from support.studies import FEW_FEATURES, command


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), patients=4)


@pytest.mark.parametrize(
    "setting",
    [
        *({name: 10**6} for name in ("lbp2DSamples", "lbp2DRadius", "lbp3DIcosphereRadius", "start_level")),
        *({name: 10**20} for name in ("binCount", "padDistance", "gldm_a")),
        {"sigma": [1e300]},
        {"sigma": list(range(1, 100))},
        {"distances": [1] * 100},
        {"level": [1] * 100},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_a_boundless_extraction_setting_is_refused(cohort, tmp_path, setting, capsys):
    (tmp_path / "params.json").write_text(json.dumps({"setting": setting}))
    assert command("extract", cohort, "--params", tmp_path / "params.json", "-o", tmp_path / "t.csv") == 2
    assert next(iter(setting)) in capsys.readouterr().err


@pytest.mark.parametrize("image_type", ["Wavelet", "PooledWavelet"])
def test_a_wavelet_whose_margin_would_fill_the_memory_is_refused(cohort, image_type):
    with pytest.raises(InputError, match="the wavelet spans"):
        robustrad.extract(cohort, params={"imageType": {image_type: {"wavelet": "coif17", "level": 5}}})


@pytest.mark.parametrize(
    "options",
    [
        ["--clustering-bootstraps", 10**9],
        ["--clustering-permutations", 10**12],
        ["--clustering-most-clusters", 10**6],
        ["--rotation-angles", ",".join(map(str, range(180))), "--rotation-draws", 1000],
        ["--model-feature-counts", ",".join(map(str, range(1, 5000)))],
        ["--jobs", 10**6],
    ],
    ids=lambda options: options[0],
)
def test_a_boundless_setting_of_a_step_is_refused(cohort, tmp_path, options):
    assert command("run", cohort, "--steps", "", "-o", tmp_path, *options) == 2


def archive(text_name, text=b"{}", megabytes=0, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method, compresslevel=1) as packed:
        packed.writestr(text_name, text)
        with packed.open("0.npy", "w") as member:
            for _ in range(megabytes):
                member.write(bytes(2**20))
    return buffer.getvalue()


def understated(name):
    content = bytearray(archive(name, megabytes=200))
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 100)
    return bytes(content)


@pytest.mark.parametrize(("reader", "name"), [(model_file, "model.json"), (dictionary, "about.npy")])
@pytest.mark.parametrize(
    "swollen",
    [
        lambda name: archive(name, megabytes=400),
        lambda name: archive(name, b"[" + b"[]," * 20_000_000 + b"[]]"),
        lambda name: archive(name, megabytes=10, method=zipfile.ZIP_BZIP2),
        lambda name: archive(name, b"[" * 100_000),
        understated,
    ],
    ids=["arrays", "text", "bzip2", "nested", "understated"],
)
def test_a_swollen_model_or_dictionary_is_refused_without_unpacking_it(reader, name, swollen):
    content = swollen(name)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"not a (model file|whole patch dictionary)"):
            reader.from_bytes(content)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_the_cache_keeps_its_most_recently_used_entries_within_the_limit(cohort, tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    monkeypatch.setenv("ROBUSTRAD_CACHE", str(folder))
    monkeypatch.setenv("ROBUSTRAD_CACHE_GB", f"{8 * 4096 / 1e9:.9f}1")

    def extract(width):
        before = set(folder.glob("*"))
        params = FEW_FEATURES | {"setting": {"binWidth": width}}
        robustrad.extract(cohort, params=params, output=tmp_path / "t.csv", jobs=1)
        time.sleep(0.02)
        return set(folder.iterdir()) - before

    first, second = extract(10), extract(20)
    (mine := folder / "mine.txt").write_bytes(bytes(10**6))
    assert (len(first), len(second), extract(10)) == (4, 4, set())
    third = extract(30)
    assert set(folder.iterdir()) == first | third | {mine}


def test_a_cache_limit_that_is_no_number_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBUSTRAD_CACHE_GB", "lots")
    with pytest.raises(InputError, match="ROBUSTRAD_CACHE_GB"):
        cache.Cache.for_settings(tmp_path, np.zeros(1))


PROGRAM = """
import sys
import robustrad, robustrad.model.learners.elastic_net, robustrad.model.learners.trees
from robustrad.features import binning
from robustrad.report.blocks import Figure, Section
from robustrad.settings.extraction import ImageSettings
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results
import numpy as np

assert robustrad.__file__.startswith(sys.argv[1])
print(binning.discretise(np.array([0.0, 30, 60]), 0, 60, False, ImageSettings(), "").of_voxels)
figure = Figure(lambda canvas: canvas.subplots().plot([1, 2]), "A line.", (2, 2))
FolderOutput("out", [], "").write(Results(sections=[Section("Figure", [figure])]))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_a_read_only_installation_with_a_read_only_home_compiles_and_draws():
    with tempfile.TemporaryDirectory() as name:  # Only its owner may enter pytest's folder.
        root = Path(name)
        package = Path(robustrad.__file__).parent
        shutil.copytree(package, root / "site/robustrad", ignore=shutil.ignore_patterns("__pycache__"))
        (root / "home").mkdir()
        for folder in (root, *filter(Path.is_dir, root.rglob("*"))):
            folder.chmod(0o555)
        root.chmod(0o755)
        (work := root / "work").mkdir()
        work.chmod(0o777)
        done = subprocess.run(
            [sys.executable, "-c", PROGRAM, root],
            env={"HOME": str(root / "home"), "PYTHONPATH": str(root / "site"), "TMPDIR": str(work)},
            user=65534 if os.getuid() == 0 else None,  # No mode stops root.
            cwd=work,
            capture_output=True,
            text=True,
            check=False,
        )
        assert (done.returncode, done.stdout) == (0, "[1 2 3]\n"), done.stderr
        assert "<img" in (work / "out/report.html").read_text()
        assert list(work.glob("robustrad-compiled-*/*/*.nbc"))
