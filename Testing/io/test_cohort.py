import pandas as pd
import pytest

import robustrad
from robustrad.errors import InputError
from robustrad.io.cohort import read_cohort
from robustrad.io.tables.columns import amounts_or_classes, cases, classes, find_column, load_table, patients
from robustrad.study.results import Results
from robustrad.tables.feature_columns import feature_columns

MEAN = "original_firstorder_Mean"


@pytest.fixture
def written(tmp_path):
    def written(text, name="cohort.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return written


def test_paths_start_from_the_table_and_may_be_written_as_on_windows(tmp_path, written):
    (tmp_path / "Mu\u0308ller").mkdir()
    for name in ("ct.nii", "mask.nii"):
        (tmp_path / "Mu\u0308ller" / name).touch()
    cohort = read_cohort(written('Image ,MASK\nMüller\\CT.nii,""".\\müller\\mask.nii"""\n'))
    assert (cohort.rows[0].image, cohort.rows[0].mask) == tuple(sorted((tmp_path / "Mu\u0308ller").iterdir()))
    assert cohort.notes == ()


def test_every_path_is_tried_first_and_the_lost_ones_are_named(tmp_path, written):
    cohort = read_cohort(written("image,mask\ngone/a.nii,\n"))
    assert cohort.notes == (
        f"These paths lead to no file, so their rows will fail: {tmp_path / 'gone/a.nii'}.",
        "The column 'mask' is empty in row 1, which will fail.",
    )


def test_a_missing_column_is_reported_with_the_headers_found(written):
    with pytest.raises(InputError, match=r"no column 'mask'\. Its columns are image, Segmentierung"):
        read_cohort(written("Image;Segmentierung\na;b\n"))


def test_a_pyradiomics_batch_file_gives_label_and_layer(written):
    cohort = read_cohort(written("ID,Image,Mask,Label,Label_channel\nb1,a,b,2,\nb1,a,b,1,1\nb2,c,d,,\n"))
    assert [(row.patient, row.label) for row in cohort.rows] == [("b1", "2"), ("b1", "1@1"), ("b2", None)]


def test_a_pyradiomics_result_file_is_a_feature_table_and_a_cohort(written):
    path = written(
        f"ID,Image,Mask,rating,diagnostics_Image-original_Mean,diagnostics_Mask-original_BoundingBox,{MEAN}\n"
        'b1,a,b,4,385.6,"(162, 84, 11, 47, 70, 7)",825.2\n'
    )
    table, notes = load_table(path)
    assert (feature_columns(table), notes) == ([MEAN], [])
    assert list(read_cohort(path).table) == ["ID", "image", "mask", "rating"]


@pytest.mark.parametrize("read", [load_table, read_cohort])
def test_results_given_in_place_of_their_table_are_refused_with_the_remedy(read):
    with pytest.raises(InputError, match=r"not Results.*'\.table'"):
        read(Results())


def test_a_folder_tells_sequences_from_masks_that_become_separate_cases(tmp_path):
    for name in ("p1_T1", "p2_T1"):
        (tmp_path / f"{name}.nii").touch()
        (tmp_path / f"{name}_mask.nii").touch()
    assert read_cohort(tmp_path).notes == ()
    (tmp_path / "p2_PET.nii").touch()
    (tmp_path / "p2_PET_mask.nii").touch()
    sequences = read_cohort(tmp_path)
    assert [(row.case, row.sequence) for row in sequences.rows] == [("p1", "T1"), ("p2", "PET"), ("p2", "T1")]
    (tmp_path / "p2_T1_mask_b.nii").touch()
    (note,) = read_cohort(tmp_path).notes
    assert note.startswith("Some patients have several masks (p2)")


def test_a_hospitals_own_status_column_is_kept(written):
    assert read_cohort(written("image,mask,Status\na,b,alive\n")).table["cohort_status"].tolist() == ["alive"]


def test_a_rows_key_depends_on_neither_order_nor_folder(tmp_path, written):
    first = read_cohort(written("image,mask\na.nii,m.nii\nb.nii,m.nii\n"))
    second = read_cohort(pd.DataFrame({"image": [tmp_path / "x/b.nii", "a.nii"], "mask": "y/m.nii"}))
    assert [row.key for row in first.rows] == [row.key for row in reversed(second.rows)]
    assert first.rows[0].key != first.rows[1].key


@pytest.mark.parametrize(
    ("columns", "who", "what"),
    [
        ({"Patient ID": [7, 7], "case": ["a", None]}, ["7", "7"], ["a", "7"]),
        ({"Case": ["a", "b"]}, ["a", "b"], ["a", "b"]),
        ({"ID": ["a", "a"]}, ["a", "a"], ["row 1", "row 2"]),
        ({"age": [1, 1]}, ["row 1", "row 2"], ["row 1", "row 2"]),
    ],
)
def test_patient_and_case_stand_in_for_each_other(columns, who, what):
    table, _ = load_table(pd.DataFrame(columns))
    assert (patients(table).tolist(), cases(table).tolist()) == (who, what)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient,age\np1,1\n,2\n", "'patient' is empty in row 2"),
        ("patient,age\np1,1\nP1,2\n", "spelt in several ways: 'p1', 'P1'"),
        ("patient,age\np1,1\nTotal,1\n", "is a total"),
        ("site,Site\na,b\n", "all stand for 'site'"),
    ],
)
def test_a_table_that_would_mislead_is_refused(written, text, message):
    with pytest.raises(InputError, match=message):
        load_table(written(text))


def test_spellings_of_one_class_become_one_and_are_noted(written):
    table, notes = load_table(written("n,outcome\n1,Benign\n2,benign \n3,benign\n4,BENIGN.\n5,malignant\n6,n/a\n"))
    assert table["outcome"].fillna("?").tolist() == ["benign"] * 4 + ["malignant", "?"]
    assert notes == ["In column 'outcome', 'BENIGN.', 'Benign' was read as 'benign'."]


def test_amounts_with_a_unit_are_not_taken_for_classes():
    table = pd.DataFrame({"weight": [f"{60 + row} kg" for row in range(10)], "field": ["1.5 T", "3 T"] * 5})
    assert amounts_or_classes(table, "field").tolist() == ["1.5 T", "3 T"] * 5
    with pytest.raises(InputError, match="'60 kg' in row 1 of column 'weight' is not a plain number"):
        amounts_or_classes(table, "weight")


def test_any_column_can_give_classes():
    table = pd.DataFrame({"Grade": [1.0, None, 2.0], "ER": ["+", "-", "None"]})
    assert classes(table, "grade").fillna("?").tolist() == ["1", "?", "2"]
    assert classes(table, "er").tolist() == ["+", "-", "None"]
    with pytest.raises(InputError, match="Did you mean 'Grade'"):
        find_column(table, "grad")


def test_every_kind_of_real_file_extracts_in_one_cohort(data):
    rows = [
        ("dicom_rtstruct_small/PET/image", "dicom_rtstruct_small/PET/mask", None),
        ("dicom_rtstruct_small/MR_T1/image", "dicom_rtstruct_small/MR_T1/mask/RS.dcm", None),
        ("dicom_seg_ct3slice/ct", "dicom_seg_ct3slice/liver.dcm", None),
        ("dicom_seg_ct3slice/ct", "dicom_seg_ct3slice/partial_overlaps.dcm", "green"),
        ("mask_other_grid/PET_image.nii.gz", "mask_other_grid/CT_mask.nii.gz", None),
        ("slicer_seg_nrrd/CTChest4.nrrd", "slicer_seg_nrrd/Segmentation.seg.nrrd", "ribs"),
        ("slicer_seg_nrrd/CTChest4.nrrd", "slicer_seg_nrrd/SegmentationOverlapping.seg.nrrd", "overlapping sphere"),
    ]
    paths = [(data / "files" / image, data / "files" / mask, label) for image, mask, label in rows]
    table = robustrad.extract(pd.DataFrame(paths, columns=["image", "mask", "label"]), jobs=1).table
    assert set(table["status"]) == {"ok"}
    assert table["dicom_scanner"].fillna("").tolist() == [
        "Discovery ST",
        "Intera",
        *["LightSpeed Ultra"] * 2,
        "",
        "",
        "",
    ]


class TestFeatureColumns:
    def test_radiomic_names_shut_out_every_other_column(self):
        names = [MEAN, "wavelet_LLH_glcm_Idn", "MR_log.sigma.3.mm.3D_ngtdm_Busyness", "patch-R1-S2-P3-K8_glcm_Contrast"]
        assert feature_columns(pd.DataFrame(1.0, [0], ["rating", *names])) == names

    def test_otherwise_they_are_the_numbers_without_a_role(self, written):
        table, _ = load_table(written("ID,Outcome,zip,scanned,age,T1_GLCM_Energy,size\n1,0,01,2020-01-02,50,0.5,3\n"))
        assert feature_columns(table, ["age"]) == ["T1_GLCM_Energy", "size"]

    @pytest.mark.parametrize("command", ["train", "harmonize"])
    def test_a_cohorts_rating_is_not_taken_for_a_feature(self, written, command):
        rows = "".join(f"p{row},{row}.nii,m{row}.nii,{row % 2},{'AB'[row // 6]},alive,{row}\n" for row in range(12))
        with pytest.raises(InputError, match="Run 'robustrad extract'"):
            getattr(robustrad, command)(written("Patient,Image,Mask,outcome,site,status,rating\n" + rows), jobs=1)

    def test_an_extracted_table_may_have_its_features_renamed(self, written):
        assert feature_columns(load_table(written("image,mask,status,f1\na,b,ok,0.5\n"))[0]) == ["f1"]

    def test_one_bad_cell_does_not_drop_a_feature_silently(self, written):
        table, notes = load_table(written("ID;a;b\n1;1;0,5\n2;2;< 0.1\n3;3;0,7\n"))
        assert notes[0].startswith("The column 'b' is read as text")
        with pytest.raises(InputError, match=r"'< 0\.1' in row 2 of column 'b'"):
            feature_columns(table)
        assert feature_columns(table, ["b"]) == ["a"]

    @pytest.mark.parametrize("name", ["Arita2018", "Granata2024", "Head-Neck-Radiomics-HN1", "WORC-Lipo"])
    def test_published_tables_keep_all_their_features(self, data, name):
        path = data / f"tables/{name}.csv.gz"
        expected = pd.read_csv(path, nrows=0).columns.str.strip().drop(["ID", "Target"]).tolist()
        assert feature_columns(load_table(path)[0], ["Target"]) == expected


class TestClinicalTable:
    COHORT = "patient,image,mask,site\n007,a,b,A\n007,c,d,A\np2,e,f,\np3,g,h,B\n"

    def test_it_joins_by_patient_and_lists_the_unmatched(self, written):
        clinical = written("PatientID;Outcome;age;site\nP2;ill;61,5;C\n007;well;54;a\np9;ill;70;A\n", "clinical.csv")
        cohort = read_cohort(written(self.COHORT), clinical)
        assert cohort.table[["site", "outcome", "age"]].fillna({"outcome": "?", "age": 0}).to_numpy().tolist() == [
            ["A", "well", 54],
            ["A", "well", 54],
            ["C", "ill", 61.5],
            ["B", "?", 0],
        ]
        assert cohort.notes[:2] == ("No row in the clinical table for: p3.", "Only in the clinical table: p9.")

    def test_its_columns_go_before_the_features(self):
        features = pd.DataFrame({"patient": ["a"], "status": "ok", "note": "", MEAN: 1.0})
        table, _ = load_table(features, pd.DataFrame({"ID": ["a"], "age": 5}))
        assert list(table) == ["patient", "age", "status", "note", MEAN]

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("patient,age\np2,1\np2,2\n", "rows that differ for p2, in 'age'"),
            ("patient,age\n7,1\n", "leading zeros"),
            ("name,age\np2,1\n", "joined by a 'patient' column"),
            ("patient,site\np3,Z\n", "disagree on 'site' in row 4"),
        ],
    )
    def test_a_join_that_would_be_wrong_is_refused(self, written, text, message):
        with pytest.raises(InputError, match=message):
            read_cohort(written(self.COHORT), written(text, "clinical.csv"))
