"""The command, the step and a model's map."""

import json
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import yaml

import robustrad
from robustrad.errors import InputError
from robustrad.study.maps import store
from robustrad.study.progress import reporting_to
from support.scans import intensities, lesion, placed, saved
from support.studies import command

MEAN = "original_firstorder_Mean"
PARAMS = {
    "setting": {"binWidth": 100},
    "featureClass": {"shape": ["VoxelVolume"], "firstorder": ["Mean", "Variance"], "glcm": ["Contrast"]},
}
QUICK = {"folds": 2, "repeats": 1, "jobs": 1}
WHOLE = 12  # A window that holds the whole lesion, wherever it is.


@pytest.fixture
def scan(tmp_path):
    return saved(placed(intensities()), tmp_path / "Doe_Jane.nrrd"), saved(placed(lesion()), tmp_path / "mask.nrrd")


def inside(image):
    values = sitk.GetArrayFromImage(image)
    return values[~np.isnan(values)]


def test_the_command_writes_each_map_in_place_and_options_win_over_the_parameter_file(scan, tmp_path):
    window = {"kernelRadius": 3, "maskedKernel": False, "initValue": float("nan"), "voxelBatch": 100}
    (params := tmp_path / "params.yaml").write_text(yaml.safe_dump(PARAMS | {"voxelSetting": window}))
    out = tmp_path / "out"
    assert command("maps", *scan, "--params", params, "--kernel-radius", 1, "-o", out) == 0
    assert sorted(path.stem for path in out.glob("*.nrrd")) == sorted(pd.read_csv(out / "maps.csv")["map"])
    found, point = sitk.ReadImage(out / f"{MEAN}.nrrd"), placed(lesion()).TransformIndexToPhysicalPoint((3, 2, 1))
    assert found[found.TransformPhysicalPointToIndex(point)] == pytest.approx(intensities()[0:3, 1:4, 2:5].mean())
    assert len(inside(found)) == lesion().sum()
    assert json.loads((out / "settings.json").read_text())["settings"]["maps"]["maskedKernel"] is False
    assert "Doe" not in (out / "report.html").read_text()


def test_a_file_that_is_not_ours_is_never_replaced(scan, tmp_path):
    (mine := tmp_path / f"{MEAN}.nrrd").write_text("mine")
    with pytest.raises(InputError, match="not written by robustrad"):
        robustrad.maps(*scan, PARAMS, output=tmp_path)
    assert mine.read_text() == "mine"


def test_maps_beyond_the_memory_limit_go_to_a_file_and_stay_the_same(scan, monkeypatch):
    small = robustrad.maps(*scan, PARAMS)
    monkeypatch.setattr(store, "IN_MEMORY", 100)
    large = robustrad.maps(*scan, PARAMS)
    for copy in (large, pickle.loads(pickle.dumps(large))):
        assert [sitk.Hash(image) for image in copy.values()] == [sitk.Hash(image) for image in small.values()]
    with pytest.raises(InputError, match="TMPDIR"):
        store.Store().reserve(1 << 60)
    with pytest.raises(KeyError, match=MEAN):
        large["original_firstorder_mean"]


def test_progress_reaches_its_end_and_a_listener_can_stop_the_work(scan):
    told, threads = [], threading.active_count()
    with reporting_to(lambda *news: told.append(news[1:])):
        robustrad.maps(*scan, PARAMS)
    assert told == [(done, 100) for done in range(101)]

    def cancel(description, done, total):
        if done == 5:
            raise KeyboardInterrupt

    with reporting_to(cancel), pytest.raises(KeyboardInterrupt):
        robustrad.maps(*scan, {}, kernelRadius=WHOLE, jobs=2)
    assert threading.active_count() <= threads


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"kernelRadius": 0}, "kernelRadius"),
        ({"kernelRadius": 500}, "kernelRadius"),
        ({"initValue": "inf"}, "finite"),
        ({"features": ["Contrast"]}, "original_glcm_Contrast"),
        ({"features": ["original_shape_Sphericity"]}, "shape has no map"),
        ({"params": {"featureClass": {"shape": []}}}, "no feature that has a map"),
        ({"params": {"voxelSetting": {"kernelradius": 2}}}, "Did you mean 'kernelRadius'"),
        ({"params": {"voxelSetting": 2}}, "key: value"),
        ({"params": {"setting": {"distances": [3]}}}, "kernelRadius"),
        ({"known": {"site": "A"}}, "Add --model"),
        ({"model": b"", "params": {}}, "its own extraction settings"),
    ],
)
def test_bad_settings_are_refused(scan, keywords, message):
    with pytest.raises(InputError, match=message):
        robustrad.maps(*scan, **keywords)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("cohort"), np.random.default_rng(0)
    mask, rows = saved(placed(lesion()), folder / "mask.nrrd"), []
    for number in range(36):
        scale = 0.5 + number % 3 / 4 + random.random() / 4
        image = saved(placed(intensities(seed=number) * scale + 200 * (number % 2)), folder / f"{number}.nrrd")
        outcomes = {"outcome": int(scale > 0.85), "grade": ["I", "II/a", "III"][number % 3], "amount": scale}
        facts = {"months": 10 / scale + random.random(), "died": int(number % 5 > 0), "scanner": "AB"[number % 2]}
        rows.append({"patient": f"Doe{number:03}", "image": str(image), "mask": str(mask)} | outcomes | facts)
    return pd.DataFrame(rows)


def test_a_study_writes_the_chosen_maps_of_each_row_and_its_rings_and_survives_a_bad_row(cohort, tmp_path):
    rows = cohort.head(3).copy()
    rows.loc[1, "mask"] = str(saved(placed(lesion() * 0), tmp_path / "Doe001.nrrd"))
    params = PARAMS | {"voxelSetting": {"kernelRadius": 2, "initValue": "nan"}}
    study = {"steps": ["maps"], "maps": {"features": [MEAN]}, "rings": ["0:2"]}
    results = robustrad.run(rows, out := tmp_path / "out", params=params, jobs=1, **study)
    assert results.tables["maps"]["status"].tolist() == ["ok", "ok", "failed", "failed", "ok", "ok"]
    assert results.failed == 2
    assert sorted(path.name for path in (out / "maps").iterdir()) == [f"row-{row}_{MEAN}.nrrd" for row in (1, 2, 5, 6)]
    alone = robustrad.maps(rows["image"][2], rows["mask"][2], params)[MEAN]
    assert np.array_equal(inside(sitk.ReadImage(out / f"maps/row-5_{MEAN}.nrrd")), inside(alone))
    ring = sitk.ReadImage(out / f"maps/row-6_{MEAN}.nrrd")
    assert len(inside(ring)) == round(results.table["original_shape_VoxelVolume"][5] / np.prod(ring.GetSpacing()))
    assert "Doe0" not in (out / "report.html").read_text()


def test_a_cohort_of_too_many_files_is_refused(cohort):
    with pytest.raises(InputError, match="the limit"):
        robustrad.maps(cohort, params={"imageType": {"Wavelet": {}}})


@pytest.fixture(scope="module")
def table(cohort):
    return robustrad.extract(cohort, params=PARAMS, jobs=1).table


def trained(table, **settings):
    columns = [name for name in table if name.startswith("original_")]
    settings = {"params": PARAMS, "features": columns} | QUICK | settings
    return robustrad.train(table, **settings).files["model.robustrad"]


def logit(share):
    return np.log(share / (1 - share))


@pytest.mark.parametrize(
    ("settings", "score"),
    [
        ({"batch": "scanner", "harmonization": ["combat"]}, lambda found: logit(found["probability_1"])),
        ({"time": "months", "event": "died"}, lambda found: found["risk"]),
        ({"outcome": "amount", "outcome_type": "continuous"}, lambda found: found["prediction"]),
    ],
)
def test_with_the_lesion_as_its_window_a_models_map_moves_as_its_score_does(cohort, table, settings, score):
    model, cases = trained(table, **settings), cohort.iloc[[0, 1, 5]]
    scores, mapped = score(robustrad.predict(model, table.iloc[[0, 1, 5]]).table).to_numpy(), []
    for case in cases.itertuples():
        known = {"scanner": case.scanner} if "batch" in settings else None
        found = robustrad.maps(case.image, case.mask, model=model, known=known, kernelRadius=WHOLE, initValue="nan")
        assert list(found) == ["contribution"]
        mapped.append(inside(found["contribution"]))
    assert np.ptp(scores) > 0.1
    assert np.ptp(np.array(mapped) - scores[:, None]) < 1e-9


def test_a_signatures_map_is_its_printed_formula_on_the_feature_maps(cohort, table):
    results = robustrad.train(table, params=PARAMS, features=["original_*"], max_features=2, **QUICK)
    model, terms = results.files["model.robustrad"], results.tables["signature"].iloc[1:]
    found = robustrad.maps(cohort["image"][0], cohort["mask"][0], model=model, features=["*"], initValue="nan")
    expected = sum(term.coefficient * (inside(found[term.feature]) - term.if_missing) for term in terms.itertuples())
    np.testing.assert_allclose(inside(found["contribution"]), expected, atol=1e-9)


def test_each_of_several_classes_gets_a_map_in_a_cohort(cohort, table):
    results = robustrad.maps(cohort.head(1), model=trained(table, outcome="grade"))
    assert list(results.files) == [f"maps/row-1_contribution_{name}.nrrd" for name in ("1_I", "2_II-a", "3_III")]


def test_a_model_of_two_sequences_maps_the_one_that_is_named(cohort, table):
    both = pd.concat([table.assign(sequence="T1"), table.assign(sequence="T2")])
    model, scan = trained(both), (cohort["image"][0], cohort["mask"][0])
    with pytest.raises(InputError, match="--known sequence=T1, --known sequence=T2"):
        robustrad.maps(*scan, model=model)
    assert "leaves out T1__" in " ".join(robustrad.maps(*scan, model=model, known={"sequence": "t2"}).notes)


def test_a_model_of_two_visits_maps_each_of_them_and_not_their_change(cohort, table):
    later = table.assign(timepoint="post", **{MEAN: table[MEAN] * table["amount"]})
    both = pd.concat([table.assign(timepoint="pre"), later])
    model = trained(both, delta="absolute", batch="scanner", harmonization=["combat"])
    scan, known = (cohort["image"][0], cohort["mask"][0]), {"scanner": "A", "timepoint": "post"}
    found = robustrad.maps(*scan, model=model, known=known, initValue="nan")
    assert "delta-post__" in " ".join(found.notes) and inside(found["contribution"]).std() > 0
    with pytest.raises(InputError, match=r"timepoint=post, --known timepoint=pre\.$"):
        robustrad.maps(*scan, model=model, known=known | {"timepoint": "delta-post"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classifiers": ["knn"]}, "not linear"),
        ({"params": None}, "how its features were extracted"),
        ({"batch": "scanner", "harmonization": ["combat"]}, "--known scanner=NAME: A, B"),
    ],
)
def test_a_model_that_cannot_be_mapped_is_refused(cohort, table, settings, message):
    with pytest.raises(InputError, match=message):
        robustrad.maps(cohort["image"][0], cohort["mask"][0], model=trained(pd.DataFrame(dict(table)), **settings))
