import os
import sys

import pytest

import robustrad
from robustrad.errors import InputError
from robustrad.io.cohort import read_cohort
from robustrad.io.pairing import match_files
from support.scans import dicom_slices, intensities, lesion, placed, saved, saved_series, saved_structures

# Each line is a patient, an image and its mask.
LAYOUTS = {
    "suffix": ["p1 p1.nii.gz p1_mask.nii.gz", "p10 p10.nii.gz p10_mask.nii.gz"],
    "PyRadiomics": ["brain1 brain1_image.nrrd brain1_label.nrrd", "brain2 brain2_image.nrrd brain2_label.nrrd"],
    "two folders": ["007 images/007.nii masks/007.nii", "008 images/008.nii masks/008.nrrd"],
    "lesions": ["L-1 images/L-1_R_2.nii masks/L-1_R_2.nii", "L-2 images/L-2_R_1.nii masks/L-2_R_1.nii"],
    "nnU-Net": ["lung_001 imagesTr/lung_001_0000.nii.gz labelsTr/lung_001.nii.gz"],
    "patient folders": ["Müller Müller/ct.nii Müller/tumorMask.nii", "Ng Ng/t1.nii Ng/Segmentation.seg.nrrd"],
    "sequences": ["S_1 S_1/PET_image.nii S_1/PET_mask.nii", "S_1 S_1/MR_T1_image.nii S_1/MR_T1_mask.nii"],
    "sequence last": ["p1 p1_T1.nii p1_T1_mask.nii", "p1 p1_t2w.nii p1_t2w_mask.nii", "p1 p1_PET.nii p1_PET_mask.nii"],
    "sequence first": ["p1 T1_p1.nii T1_p1_mask.nii", "p1 T2_p1.nii T2_p1_mask.nii", "p3 T1_p3.nii T1_p3_mask.nii"],
    "sequence and name": ["bo bo_T1.nii bo_T1_mask.nii", "bo bo_T2.nii bo_T2_mask.nii"],
    "patients called T": ["T1 T1.nii T1_mask.nii", "T2 T2.nii T2_mask.nii", "T10 T10.nii T10_mask.nii"],
    "site first": ["site1_07 site1_07.nii site1_07_mask.nii", "site1_08 site1_08.nii site1_08_mask.nii"],
    "readers": ["p1 p1.nii p1_seg_reader1.nii", "p1 p1.nii p1_seg_reader2.nii", "p2 p2.nii p2_seg_reader1.nii"],
    "sites": ["p1 site1/p1.nii site1/p1_roi.nii", "p2 site1/p2.nii site1/p2_roi.nii"],
    "numbered study": [
        "ISPY1_1001 ISPY1_1001.nii ISPY1_1001_mask.nii",
        "ISPY2_1002 ISPY2_1002_2.nii ISPY2_1002_2_mask.nii",
    ],
    "ACDC": ["001 001_ED.nii 001_ED_seg.nii", "001 001_ES.nii 001_ES_seg.nii", "002 002_ED.nii 002_ED_seg.nii"],
    "BraTS": [
        f"{name} {name}/{name}_{sequence}.nii.gz {name}/{name}_seg.nii.gz"
        for name in ("BraTS19_2013_10_1", "BraTS19_2013_11_1", "BraTS19_CBICA_AAB_1", "BraTS19_TCIA01_131_1")
        for sequence in ("t1", "t1ce", "t2", "flair")
    ],
    "BraTS 2023": [
        f"{name} {name}/{name}-{sequence}.nii.gz {name}/{name}-seg.nii.gz"
        for name in ("BraTS-GLI-00000-000", "BraTS-GLI-00002-000")
        for sequence in ("t1c", "t1n", "t2f", "t2w")
    ],
    "HECKTOR 2022": [
        f"{name} imagesTr/{name}__{scan}.nii.gz labelsTr/{name}.nii.gz"
        for name in ("CHUM-001", "MDA-001")
        for scan in ("CT", "PT")
    ],
    "HECKTOR 2021": [
        f"{name} {name}_{scan}.nii.gz {name}_gtvt.nii.gz" for name in ("CHGJ007", "CHUS007") for scan in ("ct", "pt")
    ],
    "nnU-Net's channels": [f"a_{n} imagesTr/a_{n}_000{c}.nii.gz labelsTr/a_{n}.nii.gz" for n in (1, 2) for c in (0, 1)],
    "TotalSegmentator": [
        f"{name} {name}/ct.nii.gz {name}/segmentations/{structure}.nii.gz"
        for name in ("s0001", "s0002")
        for structure in ("liver", "rib_left_1", "vertebrae_T1")
    ],
    "sequences in a folder": ["p1 p1/t1.nii p1/seg.nii", "p1 p1/t2.nii p1/seg.nii", "p2 p2/t1.hdr.gz p2/seg.nii"],
    "names": ["anna lung/anna.nii lung/anna_mask.nii", "bo lung/bo.nii lung/bo_mask.nii"],
}


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_common_layouts_pair_by_name(tmp_path, layout):
    lines = [line.split() for line in LAYOUTS[layout]]
    touch(tmp_path, "notes.txt", *(name for _, *names in lines for name in names))
    matches = match_files(tmp_path)
    expected = {(patient, tmp_path / image, tmp_path / mask) for patient, image, mask in lines}
    assert {(pair.patient, pair.image, pair.mask) for pair in matches.pairs} == expected
    assert matches.unmatched == ()


@pytest.mark.parametrize(
    "names",
    [
        ["p1.nii", "p2_mask.nii"],
        ["lung/p1.nii", "lung/p2_mask.nii"],
        ["lung/anna.nii", "lung/bo_mask.nii"],
        ["a/ct.nii", "b/mask.nii"],
        ["p1/pet.nii", "p1/ct_mask.nii"],
        ["p1.nii", "p2.nii", "mask.nii"],
        ["p1/first.nii", "p1/second.nii", "p1/seg.nii"],
        ["001_ES.nii", "001_ED_seg.nii"],
        ["001_ED.nii", "001_ES.nii", "001_seg.nii"],
        ["p1_t1.nii", "p1_t2.nii", "p2_seg.nii"],
    ],
)
def test_a_doubtful_file_is_left_unmatched(tmp_path, names):
    touch(tmp_path, *names)
    assert match_files(tmp_path).unmatched == tuple(sorted(tmp_path / name for name in names))
    with pytest.raises(InputError, match="pairs with a mask by name"):
        read_cohort(tmp_path)


def test_a_scan_without_a_mask_does_not_take_anothers(tmp_path):
    touch(tmp_path, *(f"{n}_{name}.nii" for n in ("001", "002", "003") for name in ("ED", "ED_seg", "ES")))
    (tmp_path / "002_ES_seg.nii").touch()
    matches = match_files(tmp_path)
    assert [pair.mask.stem for pair in matches.pairs] == [f"{pair.image.stem}_seg" for pair in matches.pairs]
    assert (len(matches.pairs), [path.stem for path in matches.unmatched]) == (4, ["001_ES", "003_ES"])


@pytest.mark.parametrize(
    "patients",
    [
        {"ISPY1_1001": "ISPY1_1001"},
        {"COVID19_1": "COVID19_1", "COVID19_2_lesion1": "COVID19_2"},
        {"study1_p01_2": "study1_p01", "study1_p02_1": "study1_p02"},
        {"2021_001": "2021_001", "2021_002": "2021_002"},
        {"BraTS2021_00000": "BraTS2021_00000", "BraTS20_Training_001": "BraTS20_Training_001"},
        {"p1_001": "p1", "p1_002": "p1"},
        {"HN1004_1": "HN1004", "HN1004_2": "HN1004", "HN1006_1": "HN1006"},
        {"STS_001_1": "STS_001", "STS_001_2": "STS_001"},
        {"W1_20200131": "W1", "W1_20200615": "W1"},
        {"M1_slice001": "M1", "M1_slice002": "M1"},
    ],
)
def test_the_patient_ends_with_the_number_that_is_not_the_studys(tmp_path, patients):
    touch(tmp_path, *(f"{folder}/{name}.nii" for folder in ("images", "masks") for name in patients))
    assert {pair.image.stem: pair.patient for pair in match_files(tmp_path).pairs} == patients


@pytest.mark.parametrize(
    ("layout", "column", "values"),
    [
        ("BraTS", "sequence", {"T1", "T1CE", "T2", "FLAIR"}),
        ("HECKTOR 2022", "sequence", {"CT", "PT"}),
        ("nnU-Net's channels", "sequence", {"channel0", "channel1"}),
        ("TotalSegmentator", "region", {"liver", "rib_left_1", "vertebrae_T1"}),
    ],
)
def test_a_patients_rows_are_told_apart_by_sequence_or_region(tmp_path, layout, column, values):
    touch(tmp_path, *(name for line in LAYOUTS[layout] for name in line.split()[1:]))
    table = read_cohort(tmp_path).table
    assert list(table) == ["patient", "image", "mask", column]
    assert set(table[column]) == values


def test_a_folder_of_tiff_slices_is_one_image(tmp_path):
    touch(tmp_path, *(f"p{n}/{name}" for n in (1, 2) for name in ("ct/1.tif", "ct/2.tif", "ct/3.tif", "mask.nrrd")))
    assert [(pair.patient, pair.image) for pair in match_files(tmp_path).pairs] == [
        (name, tmp_path / name / "ct") for name in ("p1", "p2")
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no names that are not Unicode")
def test_names_that_are_not_utf8_are_measured_and_written_as_text(tmp_path):
    (folder := tmp_path / os.fsdecode(b"K\xf6ln")).mkdir()
    for name in (b"M\xfcller", b"M\xf6ller"):
        saved(placed(intensities()), tmp_path / "a.nii").rename(folder / os.fsdecode(name + b".nii"))
        saved(placed(lesion()), tmp_path / "a.nii").rename(folder / os.fsdecode(name + b"_mask.nii"))
    (folder / os.fsdecode(b"M\xf6ller.nii")).write_bytes(b"damaged")
    (folder / os.fsdecode(b"\xe9.nii")).touch()
    robustrad.init(folder, tmp_path / "study.yaml", steps=[])
    robustrad.check(folder, output=folder / "checked", jobs=1)
    assert robustrad.run(tmp_path / "study.yaml", folder / "results", jobs=1).failed == 1
    robustrad.extract(folder, output=folder / "features.csv", jobs=1)
    for source in (folder, folder / "features.csv"):
        table = robustrad.extract(source, output=folder / "again.xlsx", jobs=1).table
        assert table[["patient", "status"]].to_numpy().tolist() == [["Möller", "failed"], ["Müller", "ok"]]


def test_a_dicom_series_pairs_with_the_structure_set_beside_it(tmp_path):
    series = saved_series(dicom_slices(placed(intensities())), tmp_path / "p1" / "CT")
    structures = saved_structures({}, tmp_path / "p1" / "1.2.840.5.dcm")
    assert [(pair.patient, pair.image, pair.mask) for pair in match_files(tmp_path).pairs] == [
        ("p1", series, structures)
    ]


def test_a_folder_is_a_cohort_that_lists_what_it_left_out(tmp_path):
    touch(tmp_path, "p1.nii", "p1_mask_a.nii", "p1_mask_b.nii", "p2.nii")
    cohort = read_cohort(tmp_path)
    assert [(row.patient, row.case, row.image) for row in cohort.rows] == [
        ("p1", f"p1_mask_{reader}.nii", tmp_path / "p1.nii") for reader in "ab"
    ]
    assert cohort.notes[0] == "These files pair with no other, and were left out: p2.nii."
