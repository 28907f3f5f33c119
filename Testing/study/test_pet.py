"""The setting ``suv`` in every command, and what the first release stored without it."""

import shutil
from pathlib import Path

import pandas as pd
import pydicom
import pytest
import yaml

import robustrad
from robustrad.study.file import load_study
from robustrad.study.patch_estimator import PatchDictionary
from support.dicom import changed, written
from support.pet import activity, pet, pet_cohort
from support.scans import dicom_slices, intensities, lesion, placed, saved, saved_series

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = FIXTURES / "pet-1"
MEAN = "original_firstorder_Mean"
FEATURES = {"featureClass": {"firstorder": ["Mean", "Maximum", "Entropy"]}}
IN_SUV, AS_STORED = FEATURES | {"setting": {"binWidth": 0.1}}, FEATURES | {"setting": {"binWidth": 200, "suv": "none"}}
QUICKLY = {"jobs": 1, "repeats": 1, "bootstraps": 100}
BECQUERELS = pd.read_csv(RELEASED / "features.csv")[MEAN]
PROBABILITIES = pd.read_csv(RELEASED / "predictions.csv")["probability_high"]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return pet_cohort(tmp_path_factory.mktemp("pet"))


def same(ours, theirs):
    return list(ours) == pytest.approx(list(theirs), rel=1e-6)


def beside(cohort, tmp_path, rows):
    """The cohort's first two rows and further ones."""
    table = pd.read_csv(cohort)[:2].assign(image=lambda rows: f"{cohort.parent}/" + rows["image"])
    table = pd.concat([table, pd.DataFrame(rows)]).assign(mask=cohort.parent / "mask.nrrd")
    table.to_csv(tmp_path / "mixed.csv", index=False)
    return tmp_path / "mixed.csv"


class TestSetting:
    def test_the_default_is_suv_and_the_cache_tells_the_units_apart(self, cohort, tmp_path):
        for suv, expected in (({}, BECQUERELS / activity()), ({"suv": "none"}, BECQUERELS)):
            params = FEATURES | {"setting": {"binCount": 8, **suv}}
            assert same(
                robustrad.extract(cohort, params=params, output=tmp_path / "t.csv", jobs=1).table[MEAN], expected
            )

    def test_one_image_and_each_sequence_follow_it(self, cohort, tmp_path):
        assert same(
            [robustrad.extract(cohort.parent / "p0", cohort.parent / "mask.nrrd", AS_STORED)[MEAN]], BECQUERELS[:1]
        )
        rows = pd.DataFrame(
            {"image": cohort.parent / "p0", "mask": cohort.parent / "mask.nrrd", "sequence": ["a", "b"]}
        )
        table = robustrad.extract(rows, params=AS_STORED | {"sequences": {"B": {"suv": "bw"}}}, jobs=1).table
        assert same(table[MEAN], BECQUERELS[0] / pd.Series([1, activity()]))

    def test_init_chooses_a_bin_width_for_suv_and_states_the_setting(self, cohort, tmp_path):
        results = robustrad.init(cohort, tmp_path / "study.yaml")
        setting = yaml.safe_load((tmp_path / "study.yaml").read_text())["extraction"]["setting"]
        assert (setting["suv"], setting["binWidth"]) == ("bw", 0.025)  # A region spans 0.96, for 32 levels or more.
        assert "converted to SUVbw" in results.summary[0]

    def test_check_cautions_against_becquerels_only_if_they_are_kept(self, cohort):
        for params, cautioned in ((IN_SUV, False), (AS_STORED, True)):
            cautions = robustrad.check(cohort, params=params, jobs=1).metrics["cautions"]
            assert any("Bq/ml" in caution for caution in cautions) == cautioned


class TestMixing:
    def test_pet_without_units_fails_beside_suv(self, cohort, tmp_path):
        bare = saved_series(pet(1, Units=None, RadiopharmaceuticalInformationSequence=None), tmp_path / "bare")
        table = robustrad.extract(
            beside(cohort, tmp_path, {"patient": ["x"], "image": bare}), params=IN_SUV, jobs=1
        ).table
        assert list(table["status"]) == ["ok", "ok", "failed"]
        assert "Units (0054,1001) is missing" in table["note"][2]

    def test_pet_without_units_teaches_no_habitats(self, cohort, tmp_path):
        bare = saved_series(pet(1000, Units=None, RadiopharmaceuticalInformationSequence=None), tmp_path / "bare")
        rows = beside(cohort, tmp_path, {"patient": ["x"], "image": bare})
        results = robustrad.habitats(rows, count=2, measure="share", stability=False, jobs=1)
        assert list(results.table["status"]) == ["ok"] * 4 + ["failed"] * 2
        assert results.tables["habitats"]["intensity"].max() < 100

    def test_other_formats_beside_suv_are_pointed_out(self, cohort, tmp_path):
        other = beside(cohort, tmp_path, {"patient": ["x"], "image": saved(placed(intensities()), tmp_path / "x.nrrd")})
        assert (
            "1 other row(s) are not DICOM"
            in robustrad.extract(other, params=AS_STORED | {"setting": {"binCount": 8}}, jobs=1).summary[0]
        )

    def test_stored_units_that_differ_are_pointed_out(self, cohort, tmp_path):
        other = beside(cohort, tmp_path, {"patient": ["x"], "image": saved_series(pet(1, Units="GML"), tmp_path / "x")})
        assert "different units: BQML, GML" in robustrad.extract(other, params=AS_STORED, jobs=1).summary[0]

    def test_old_and_new_rows_in_one_table_are_refused(self, cohort):
        new = robustrad.extract(cohort, params=IN_SUV, jobs=1).table
        with pytest.raises(robustrad.InputError, match="mixes PET in the units BQML, SUVbw"):
            robustrad.train(pd.concat([pd.read_csv(RELEASED / "features.csv")[:10], new[10:]]), **QUICKLY)

    @pytest.mark.parametrize("with_settings", [True, False])
    def test_a_model_of_suv_refuses_a_table_in_becquerels(self, cohort, tmp_path, with_settings):
        params = FEATURES | {"setting": {"binWidth": 200}}
        table = robustrad.extract(cohort, params=params, output=tmp_path / "t.csv", jobs=1).table
        robustrad.train(tmp_path / "t.csv" if with_settings else table, tmp_path / "out", **QUICKLY)
        assert not robustrad.predict(tmp_path / "out/model.robustrad", table).failed
        with pytest.raises(robustrad.InputError, match="suv = none, but it is bw in the model"):
            robustrad.predict(tmp_path / "out/model.robustrad", RELEASED / "features.csv")


class TestFirstRelease:
    def test_its_study_file_keeps_its_units_also_when_written_anew(self, cohort, tmp_path):
        old = shutil.copy(RELEASED / "study.yaml", cohort.parent / "old.yaml")
        robustrad.init(old, tmp_path / "new.yaml")
        for study in (old, tmp_path / "new.yaml"):
            assert same(robustrad.run(study, tmp_path / "out", jobs=1).tables["features"][MEAN], BECQUERELS)

    def test_its_study_file_without_settings_is_advised_for_its_units(self, cohort, tmp_path):
        (tmp_path / "old.yaml").write_text(f"version: 1\ncohort: {cohort}")
        setting = load_study(tmp_path / "old.yaml", None, None, {}).extraction.common.setting
        assert (setting.suv, setting.binWidth) == ("none", 50)

    def test_a_study_file_of_version_2_opens(self, cohort):
        study = load_study(shutil.copy(FIXTURES / "study-2.yaml", cohort.parent), None, None, {})
        assert (study.extraction.common.setting.suv, study.extraction.of("PET").setting.suv) == ("bw", "lbm")

    def test_its_model_predicts_from_scans_and_tables_as_it_did(self, cohort):
        for source in (cohort, RELEASED / "features.csv"):
            table = robustrad.predict(RELEASED / "model.robustrad", source, jobs=1, ranges=False).table
            assert same(table["probability_high"], PROBABILITIES)

    def test_its_model_refuses_suv_but_takes_a_new_table_without_pet(self, cohort, tmp_path):
        params = FEATURES | {"setting": {"binWidth": 200}}
        robustrad.extract(cohort, params=params, output=tmp_path / "pet.csv", jobs=1)
        with pytest.raises(robustrad.InputError, match="suv = bw, but it is none in the model"):
            robustrad.predict(RELEASED / "model.robustrad", tmp_path / "pet.csv")
        ct = saved_series(dicom_slices(placed(intensities())), tmp_path / "ct")
        robustrad.extract(ct, cohort.parent / "mask.nrrd", params, output=tmp_path / "ct.csv")
        assert not robustrad.predict(RELEASED / "model.robustrad", tmp_path / "ct.csv").failed

    def test_a_new_model_of_its_table_reads_scans_in_that_tables_units(self, cohort, tmp_path):
        robustrad.train(RELEASED / "features.csv", tmp_path, **QUICKLY)
        from_scans, from_table = (
            robustrad.predict(tmp_path / "model.robustrad", source, jobs=1, ranges=False).table["probability_high"]
            for source in (cohort, RELEASED / "features.csv")
        )
        assert same(from_scans, from_table)
        with pytest.raises(robustrad.InputError, match="suv = none, but it is bw in --params"):
            robustrad.train(RELEASED / "features.csv", params=FEATURES | {"setting": {"binWidth": 200}}, **QUICKLY)

    def test_its_dictionary_reads_scans_in_the_units_that_it_was_learnt_in(self, cohort):
        expected = pd.read_csv(RELEASED / "patch_features.csv").iloc[0, 1:]
        by_command = robustrad.patches(cohort, dictionary=RELEASED / "dictionary.npz", jobs=1).table
        by_estimator = PatchDictionary.load(RELEASED / "dictionary.npz").transform(
            [(cohort.parent / "p0", cohort.parent / "mask.nrrd")]
        )
        for table in (by_command, by_estimator):
            assert same(table.loc[0, expected.index], expected)
        assert set(by_command["dicom_units"]) == {"BQML"}


def test_images_chosen_from_one_scan_become_sequences_and_are_cached_apart(tmp_path):
    for seed, b_value in enumerate((0.0, 800.0)):
        slices = dicom_slices(placed(intensities(seed=seed)), SeriesInstanceUID="1.2", DiffusionBValue=b_value)
        saved_series(slices, tmp_path / "dwi")
    rows = pd.DataFrame({"patient": "a", "image": tmp_path / "dwi", "b_value": [0, 800]})
    rows["mask"] = saved(placed(lesion()), tmp_path / "mask.nrrd")
    means = [intensities(seed=seed)[lesion() > 0].mean() for seed in range(2)]
    table = robustrad.extract(rows, params=FEATURES, output=tmp_path / "t.csv", jobs=1).table
    assert list(table["sequence"]) == ["b0", "b800"]
    assert same(table[MEAN], means)
    for place in range(2):
        assert same(
            robustrad.extract(rows[place:][:1], params=FEATURES, output=tmp_path / "t.csv").table[MEAN],
            means[place:][:1],
        )


def test_the_cache_follows_a_rows_own_series_and_no_other(tmp_path, monkeypatch):
    for number in (1, 2):
        saved_series(dicom_slices(placed(intensities()), SeriesNumber=number), tmp_path / "export" / str(number))
    rows = pd.DataFrame(
        {"image": [tmp_path / "export"], "mask": saved(placed(lesion()), tmp_path / "m.nrrd"), "series": 1}
    )

    def mean_after_shifting(number):
        for path in (tmp_path / "export" / str(number)).iterdir():
            written(changed([pydicom.dcmread(path)], RescaleIntercept=100)[0], path)
        return robustrad.extract(rows, params=FEATURES, output=tmp_path / "t.csv").table[MEAN][0]

    before = robustrad.extract(rows, params=FEATURES, output=tmp_path / "t.csv").table[MEAN][0]
    with monkeypatch.context() as patch:
        patch.setattr("robustrad.jobs.measuring.read_row", None)
        assert mean_after_shifting(2) == before
    assert mean_after_shifting(1) == pytest.approx(before + 100)
