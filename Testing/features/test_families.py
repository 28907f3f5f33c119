import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import robustrad
from robustrad.features.extractor import Extractor
from robustrad.settings.catalogue import AVERAGED, IMAGE_TYPES, ImageType, image_kind, split_name
from robustrad.settings.parameters import parse_parameters

EXTRACT = """
import json, sys, robustrad
for params in {"featureClass": {"spread": []}}, {}:
    features = robustrad.extract(*sys.argv[1:], params)
    print(json.dumps({name: value for name, value in features.items() if "_spread_" in name}))
"""


def test_the_manuals_new_family_needs_one_file_and_one_entry(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    entry, source = re.findall(r"```py\n(.*?)```", manual.partition("## Adding a feature family")[2], re.S)[:2]
    package = shutil.copytree(Path(robustrad.__file__).parent, tmp_path / "robustrad")
    (package / "features/families/spread.py").write_text(source)
    catalogue = package / "settings/catalogue.py"
    catalogue.write_text(catalogue.read_text().replace("FAMILIES = {\n", "FAMILIES = {\n" + entry))
    array = np.resize(np.int16([10, 30, 110]), (3, 4, 4))
    for name, voxels in {"image.nrrd": array, "mask.nrrd": np.ones_like(array)}.items():
        sitk.WriteImage(sitk.GetImageFromArray(voxels), tmp_path / name)

    command, environment = [sys.executable, "-c", EXTRACT, "image.nrrd", "mask.nrrd"], os.environ | {"PYTHONPATH": "."}
    printed = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True).stdout

    asked, by_default = map(json.loads, printed.splitlines())
    expected = {"original_spread_CoefficientOfVariation": array.std() / 50, "original_spread_LevelCount": 3}
    assert (asked, by_default) == (pytest.approx(expected), {})


@pytest.mark.parametrize("name", IMAGE_TYPES)
def test_each_image_is_known_by_its_name(name):
    parameters = parse_parameters(
        {"setting": {"sigma": [1.5], "level": 2}, "imageType": {name: {}}, "featureClass": {"ngtdm": []}}
    )
    assert {image_kind(split_name(column).image) for column in Extractor(parameters).columns} == {ImageType[name]}


def test_averages_of_bands_and_foreign_images_are_no_filters():
    assert [image_kind(image) for image in ("wavelet-meanLLH", "wavelet2-meanXXX", "sobel")] == [AVERAGED, AVERAGED, ""]
