"""Labels that unite several regions, and cohorts with a row for each label."""

import highdicom as hd
import numpy as np
import pandas as pd
import pytest
from pydicom.sr.codedict import codes
from pydicom.uid import generate_uid

from robustrad.errors import InputError
from robustrad.io.cohort import read_cohort
from robustrad.io.images.case import read_case
from robustrad.io.regions import with_labels
from support.scans import SHAPE, dicom_slices, intensities, placed, rectangle, saved, saved_series, saved_structures

IMAGE = placed(intensities())
BOXES = [(1, (2, 6), (1, 5)), (1, (4, 9), (3, 8)), (3, (9, 14), (6, 10))]
PARTS = np.zeros((3, *SHAPE), bool)
for part, (z, x, y) in zip(PARTS, BOXES, strict=True):
    part[z, slice(*y), slice(*x)] = True
BRATS = np.select(PARTS, [1, 2, 4]).astype(np.uint8)


def segmentation(folder, names, parts=PARTS):
    image = placed(np.moveaxis(parts, 0, -1).astype(np.uint8))
    for place, name in enumerate(names):
        image.SetMetaData(f"Segment{place}_Name", name)
    return saved(image, folder / "regions.seg.nrrd")


def structures(folder, names):
    outlines = {name: [rectangle(IMAGE, *box)] for name, box in zip(names, BOXES, strict=True)}
    return saved_structures(outlines, folder / "rs.dcm")


def dicom_seg(folder, names):
    segments = [
        hd.seg.SegmentDescription(number, name, codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
        for number, name in enumerate(names, 1)
    ]
    uids = {name: generate_uid() for name in ("series_instance_uid", "sop_instance_uid")}
    maker = dict.fromkeys(("manufacturer", "manufacturer_model_name", "software_versions", "device_serial_number"), "x")
    array = np.moveaxis(PARTS, 0, -1)
    hd.seg.Segmentation(
        dicom_slices(IMAGE), array, "BINARY", segments, series_number=1, instance_number=1, **uids, **maker
    ).save_as(folder / "seg.dcm")
    return folder / "seg.dcm"


@pytest.mark.parametrize("write", [segmentation, structures, dicom_seg])
class TestNamedSegments:
    @pytest.mark.parametrize(
        ("names", "label", "parts"),
        [
            (["GTVp", "GTVn", "cord"], "GTVp+GTVn", [0, 1]),
            (["GTVp", "GTVn", "cord"], "gtvn + CORD + GTVp", [0, 1, 2]),
            (["GTVp", "GTVn", "cord"], "GTVp+nodes|GTVp+cord|GTVp", [0, 2]),
            (["GTVp", "GTVn", "GTVp+GTVn"], "GTVp+GTVn", [2]),
            (["GTV", "GTV+5mm", "cord"], "GTV+5mm+cord", [1, 2]),
            (["CD3+", "CD8+", "CD3"], "CD3++CD8+", [0, 1]),
        ],
    )
    def test_a_union_has_the_voxels_of_its_parts(self, tmp_path, write, names, label, parts):
        np.testing.assert_array_equal(read_case(IMAGE, write(tmp_path, names), label).mask, PARTS[parts].any(axis=0))

    def test_a_name_that_is_absent_or_a_union_with_two_readings_is_refused(self, tmp_path, write):
        mask = write(tmp_path, ["A", "B", "A+B"])
        with pytest.raises(InputError, match=r"no label 'A\+C'"):
            read_case(IMAGE, mask, "A+C")
        with pytest.raises(InputError, match=r"may mean 'A' with 'B' with 'A', or 'A\+B' with 'A'"):
            read_case(IMAGE, mask, "A+B+A")

    def test_all_labels_get_a_row_under_their_names(self, tmp_path, write):
        image, names = saved_series(dicom_slices(IMAGE), tmp_path / "ct"), ["2", "GTV+5mm", "a|b"]
        cohort = read_cohort(pd.DataFrame({"image": [image], "mask": write(tmp_path, names), "age": 61}))
        cohort = with_labels(cohort, labels="all")
        assert cohort.table[["region", "age"]].to_numpy().tolist() == [[name, 61] for name in names]
        for row, part in zip(cohort.rows, PARTS, strict=True):
            np.testing.assert_array_equal(read_case(row.image, row.mask, row.label).mask, part)


@pytest.mark.parametrize(("label", "values"), [("1+2+4", [1, 2, 4]), (" 4 + 1", [1, 4]), ("1+3|2+4", [2, 4])])
def test_the_values_of_a_label_map_are_united(label, values):
    case = read_case(IMAGE, placed(BRATS), label)
    np.testing.assert_array_equal(case.mask, np.isin(BRATS, values))
    assert case.notes == ()


def test_a_value_that_this_patient_lacks_adds_nothing_and_is_noted():
    case = read_case(IMAGE, placed(BRATS % 4), "1+2+4")
    np.testing.assert_array_equal(case.mask, PARTS[:2].any(axis=0) & (BRATS != 4))
    assert case.notes == ("The mask has no label 4, so the region is the rest of 1+2+4.",)
    with pytest.raises(InputError, match=r"no label '5\+6'"):
        read_case(IMAGE, placed(BRATS), "5+6")


def test_a_layer_holds_for_every_number_of_a_union():
    layers = placed(np.stack([np.roll(BRATS, 1, axis=0), BRATS], axis=-1))
    np.testing.assert_array_equal(read_case(IMAGE, layers, "1+4@1").mask, np.isin(BRATS, (1, 4)))


def test_an_empty_segment_adds_nothing_to_a_union_and_gets_no_row(tmp_path):
    mask = segmentation(tmp_path, ["GTV", "nodes", "GTV"], PARTS * np.reshape([True, False, True], (3, 1, 1, 1)))
    np.testing.assert_array_equal(read_case(IMAGE, mask, "1@0+nodes").mask, PARTS[0])
    cohort = with_labels(read_cohort(pd.DataFrame({"image": ["a.nii"], "mask": mask})), labels="all")
    assert cohort.table[["label", "region"]].to_numpy().tolist() == [["1@0", "GTV 1@0"], ["1@2", "GTV 1@2"]]


def test_rows_that_name_a_label_or_cannot_be_read_stay_single(tmp_path):
    mask = saved(placed(BRATS), tmp_path / "m.nii")
    cohort = read_cohort(pd.DataFrame({"image": "a.nii", "mask": [mask, mask, "gone.nii"], "label": [None, "2", None]}))
    assert [row.label for row in with_labels(cohort, labels="all").rows] == ["1", "2", "4", "2", None]
    assert with_labels(cohort, labels="1+4, 4").table["region"].tolist() == ["1+4", "4", "2", "1+4", "4"]
    with pytest.raises(InputError, match="only one of them"):
        with_labels(cohort, 1, "all")
