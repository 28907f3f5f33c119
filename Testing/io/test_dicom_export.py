"""Folders as a PACS exports them."""

import copy
import shutil

import numpy as np
import pytest
from pydicom import uid

import robustrad
from robustrad.errors import InputError
from robustrad.io.cohort import read_cohort
from robustrad.io.dicom import folder as folders
from robustrad.io.images.case import read_case
from robustrad.io.row import Choice
from support.dicom import changed, highdicom_seg, referring, without_position, written
from support.scans import dicom_slices, intensities, lesion, placed, rectangle, saved_series, saved_structures

IMAGE, MASK = placed(intensities()), placed(lesion())
OUTLINES = {"GTV": [rectangle(IMAGE, z, (1, 7), (2, 5)) for z in (2, 3)]}


def scan(seed, **tags):
    return dicom_slices(placed(intensities(seed=seed)), **tags)


def exported(root, folder_of):
    """Three patients, each with two series, a screenshot and a mask on the second series. Returns the true means."""
    means = {}
    for number, patient in enumerate(["ID-7", "ID-8", "ID-9"]):
        tags = {"PatientID": patient, "FrameOfReferenceUID": f"1.2.{number}"}
        drawn_on, tissue = scan(number, **tags), intensities(seed=number)
        screenshot = without_position(np.zeros((9, 9), np.uint8), uid.SecondaryCaptureImageStorage, PatientID=patient)
        for place, series in enumerate([scan(9, **tags), drawn_on, [screenshot]]):
            saved_series(series, root / folder_of(number, place))
        path = root / folder_of(number, 3) / f"{number}F3A"
        path.parent.mkdir(exist_ok=True, parents=True)
        if number == 2:
            written(highdicom_seg(drawn_on, lesion()), path)
            means[patient] = tissue[lesion() > 0].mean()
        else:
            by_series_or_slices = {"slices": drawn_on[2:4]} if number else {"series": drawn_on}
            referring(saved_structures(OUTLINES, path, f"1.2.{number}"), PatientID=patient, **by_series_or_slices)
            means[patient] = tissue[2:4, 2:5, 1:7].mean()
    shutil.copy(path, path.with_name("copy"))
    return means


@pytest.mark.parametrize(
    "folder_of",
    [lambda patient, series: "", lambda patient, series: f"DICOM/ID-{patient + 7}", "DICOM/1.2.{}/ST0/SE{}".format],
    ids=["flat", "by patient", "by series"],
)
def test_a_folder_of_many_patients_is_a_cohort(tmp_path, folder_of):
    means = exported(tmp_path / "export", folder_of)
    table = robustrad.extract(tmp_path / "export", params={"featureClass": {"firstorder": ["Mean"]}}, jobs=1).table
    assert len(table) == 3
    assert dict(zip(table["patient"], table["original_firstorder_Mean"], strict=True)) == pytest.approx(means)


def test_each_header_is_looked_at_once_however_many_rows_there_are(tmp_path, monkeypatch):
    exported(tmp_path, lambda patient, series: "")
    looked_at, read_header = [], folders.read_header
    monkeypatch.setattr(folders, "read_header", lambda file: looked_at.append(file) or read_header(file))
    for row in read_cohort(tmp_path).rows * 2:
        read_case(row.image, row.mask)
    assert len(looked_at) == len(list(tmp_path.iterdir())) + 3  # Each mask is also a path of its own.


def test_a_folder_that_changes_is_read_as_it_is_now(tmp_path):
    for number in (1, 2):
        for z, one in enumerate(scan(number, SeriesNumber=number)):
            written(one, tmp_path / f"{number}-{z}")
    assert read_case(tmp_path, MASK, choice=Choice("1")).image.array.sum() == intensities(seed=1).sum()
    for number in (1, 2):
        for z, one in enumerate(scan(number + 2, SeriesNumber=3 - number, StudyID="again")):
            written(one, tmp_path / f"{number}-{z}")
    assert read_case(tmp_path, MASK, choice=Choice("1")).image.array.sum() == intensities(seed=4).sum()


@pytest.mark.parametrize(
    ("ids", "patients"),
    [("ABC", ["p0", "p1", "p2"]), ("XXX", ["p0", "p1", "p2"]), ("ABA", ["A", "B", "A"])],
    ids=["agreeing", "anonymised", "one patient twice"],
)
def test_folders_name_the_patients_unless_the_ids_know_better(tmp_path, ids, patients):
    for number, patient in enumerate(ids):
        saved_series(slices := scan(number, PatientID=patient), tmp_path / f"p{number}" / "CT")
        referring(saved_structures(OUTLINES, tmp_path / f"p{number}" / "RS.dcm"), slices)
    assert [row.patient for row in read_cohort(tmp_path).rows] == patients


def test_a_mask_that_was_put_beside_another_series_of_the_same_scan_measures_that_one(tmp_path):
    saved_series(ct := scan(0), tmp_path / "p1" / "CT")
    saved_series(scan(1, Modality="MR"), tmp_path / "p1" / "MR")
    shutil.copy(referring(saved_structures(OUTLINES, tmp_path / "p1/CT/RS.dcm"), ct), tmp_path / "p1/MR")
    assert [(row.image.name, row.sequence) for row in read_cohort(tmp_path).rows] == [("CT", "CT"), ("MR", "MR")]


def test_a_name_that_leads_to_another_scan_gives_way_to_the_reference(tmp_path):
    saved_series(ct := scan(0), tmp_path / "p1" / "CT")
    saved_series(scan(1, FrameOfReferenceUID="1.2.77"), tmp_path / "p1" / "MR")
    referring(saved_structures(OUTLINES, tmp_path / "p1/MR/RS.dcm"), ct)
    assert [row.image.name for row in read_cohort(tmp_path).rows] == ["CT"]


def test_the_column_overrules_the_series_that_the_mask_names(tmp_path):
    saved_series(ct := scan(0), tmp_path)
    saved_series(scan(1, Modality="MR"), tmp_path)
    path = referring(saved_structures(OUTLINES, tmp_path / "RS.dcm"), ct)
    assert read_case(tmp_path, path).acquisition["dicom_modality"] == "CT"
    assert read_case(tmp_path, path, choice=Choice("MR")).acquisition["dicom_modality"] == "MR"


@pytest.mark.parametrize("new_series", [False, True])
def test_copies_under_new_uids_are_passed_over(tmp_path, new_series):
    slices = scan(0)
    copies = changed(copy.deepcopy(slices), **({"SeriesInstanceUID": "1.2.77"} if new_series else {}))
    for one in copies:
        one.SOPInstanceUID = uid.generate_uid()
    case = read_case(saved_series(slices + copies, tmp_path), MASK)
    np.testing.assert_array_equal(case.image.array, intensities())
    assert case.notes[0].startswith("Copies")


def test_a_picture_in_another_plane_is_passed_over_but_a_second_stack_is_not(tmp_path):
    upright = dicom_slices(placed(intensities(), direction=np.eye(3).ravel()), SeriesInstanceUID="1.2")
    saved_series(scan(0, SeriesInstanceUID="1.2") + upright[:1], tmp_path)
    np.testing.assert_array_equal(read_case(tmp_path, MASK).image.array, intensities())
    with pytest.raises(InputError, match="form 2 stacks"):
        read_case(saved_series(upright, tmp_path), MASK)


def test_a_damaged_file_fails_only_the_series_that_it_may_belong_to(tmp_path):
    for number in (1, 2):
        saved_series(scan(number, SeriesNumber=number), tmp_path / str(number))
    damaged = next((tmp_path / "2").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:300])
    np.testing.assert_array_equal(read_case(tmp_path, MASK, choice=Choice("1")).image.array, intensities(seed=1))
    with pytest.raises(InputError, match=f"{damaged.name}.* damaged"):
        read_case(tmp_path, MASK, choice=Choice("2"))
