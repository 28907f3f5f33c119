import pytest

from robustrad.errors import InputError
from robustrad.io.cohort import read_cohort
from robustrad.io.pairing import match_files
from support.scans import dicom_slices, intensities, placed, saved_series, saved_structures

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
        ["p1/t1.nii", "p1/t2.nii", "p1/seg.nii"],
    ],
)
def test_a_doubtful_file_is_left_unmatched(tmp_path, names):
    touch(tmp_path, *names)
    assert match_files(tmp_path).unmatched == tuple(sorted(tmp_path / name for name in names))
    with pytest.raises(InputError, match="pairs with a mask by name"):
        read_cohort(tmp_path)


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
