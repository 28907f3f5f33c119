import html
import re
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustrad
from robustrad.errors import InputError
from robustrad.model.evaluation import shapley
from robustrad.model.outcomes.continuous import ContinuousLink
from robustrad.model.pipeline import Decision
from robustrad.model.selectors.projection import Projection
from robustrad.study.predict.command import read_model
from robustrad.study.predict.pages import page_name
from robustrad.study.synthetic import write_cohort
from support.browser import visit
from support.studies import command

QUICK = {"folds": 3, "repeats": 1, "inner_folds": 2, "bootstraps": 100, "jobs": 1}
CONTRAST, MEAN, ENTROPY = "original_glcm_Contrast", "original_firstorder_Mean", "original_firstorder_Entropy"


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(90, 3)), columns=[CONTRAST, MEAN, ENTROPY])
    signal = table[CONTRAST] - 0.5 * table[MEAN] + random.normal(0, 0.7, 90)
    return table.assign(
        patient=[f"Doe^{number}" for number in range(90)],
        outcome=np.where(signal > 0, "malignant", "benign"),
        grade=pd.qcut(signal, 3, ["<b>I", "II", "III"]).astype(str),
        size=40 + 10 * signal,
        months=random.exponential(30 * np.exp(-signal)),
        died=(random.random(90) < 0.8).astype(int),
    )


def model_of(table, **settings):
    return robustrad.train(table, **QUICK, **settings).files["model.robustrad"]


def pages_of(model, cases, **more):
    results = robustrad.predict(model, cases, report=True, jobs=1, **more)
    return results.table, [page.decode() for name, page in results.files.items() if "/row-" in name]


def words(page):
    return " ".join(html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


def effects(page):
    found = re.findall(r'<code>(\w+)</code>.*?"number">\D?\s?([-+]?[\d.]+)</td>\s*</tr>', page, re.DOTALL)
    return {name: float(effect) for name, effect in found}


def test_two_classes_show_the_probability_exact_odds_and_the_place_among_the_training_patients(table):
    model, names = model_of(table, scaling="z-score", selectors=["none"]), [CONTRAST, MEAN, ENTROPY]
    average = table[names].mean()
    new = pd.DataFrame([average, average + np.array([0.8, 0, 0]), average + np.array([0.8, 0.6, 0])])
    predicted, pages = pages_of(model, new)
    chance = predicted["probability_malignant"].to_numpy()
    odds, text = chance / (1 - chance), words(pages[2])
    assert effects(pages[2])[CONTRAST] == pytest.approx(odds[1] / odds[0], rel=0.005)
    assert effects(pages[2])[MEAN] == pytest.approx(odds[2] / odds[1], rel=0.005)
    assert f"The probability of 'malignant' is {chance[2]:.0%}." in text
    assert "parts are exact" in text
    assert "no picture of the scan" in text
    percentile = int(re.search(rf"Contrast \(co-occurrence texture\) {CONTRAST} \S+ (\d+)", text)[1])
    assert percentile == pytest.approx(100 * (table[CONTRAST] < new[CONTRAST][2]).mean(), abs=3)
    trained = robustrad.predict(model, table).table["probability_malignant"]
    assert int(re.search(r"for about (\d+)%", text)[1]) == pytest.approx(100 * (trained < chance[2]).mean(), abs=10)


def test_many_classes_name_the_method_and_keep_the_users_text_as_text(table, tmp_path):
    model = model_of(table, outcome="grade", classifiers=["random-forest"], selectors=["none"])
    new = table.head(3).assign(patient=["../<i>Zoë</i>\x07", "con", "nul"])
    new.loc[1, [CONTRAST, MEAN, ENTROPY]] = np.nan
    results = robustrad.predict(model, new, output=tmp_path / "new.csv", report=True)
    folder = tmp_path / "new_pages"
    assert {page.name for page in folder.iterdir()} >= {"index.html", "row-1_i-Zoe-i.html", "row-2_con.html"}
    text = visit(folder / "row-1_i-Zoe-i.html").text
    assert text.startswith("For your own eyes.")
    assert "../<i>Zoë</i>\\x07" in text
    assert "exact Shapley values" in text
    assert all(re.search(rf"{name}\s+\S*\s?\d+%", text) for name in ("<b>I", "II", "III"))
    assert "There is no prediction" in (folder / "row-2_con.html").read_text()
    assert results.failed == 1
    (folder / "index.html").write_text("mine")
    with pytest.raises(InputError, match="not written by robustrad"):
        robustrad.predict(model, new, output=tmp_path / "new.csv", report=True)


def test_many_cases_of_a_wide_model_list_their_strongest_features_and_sum_the_rest(table, monkeypatch):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(90, 57))).add_prefix("original_glcm_F")
    wide = table.join(noise + table[[CONTRAST]].to_numpy())
    model = model_of(wide, classifiers=["rbf-svm"], selectors=["none"])
    count = len(read_model(model).pipeline.needed)
    assert len(effects(pages_of(model, wide.head(1))[1][0])) == count > 50
    monkeypatch.setattr("robustrad.report.pictures.patient._LISTED_IN_ALL", 10)
    (page,) = pages_of(model, wide.head(1))[1]
    assert len(effects(page)) == 50
    assert f"The other {count - 10} together" in page
    assert "random orders of the features" in page


def test_file_names_are_safe_and_distinct():
    names = [page_name(row, name) for row, name in enumerate(["a", "A", "a/", "患者", "..", "x" * 300, "a:b?"], 1)]
    assert len({name.casefold() for name in names}) == len(names)
    assert all(re.fullmatch(r"row-\d[A-Za-z0-9_-]{0,41}\.html", name) for name in names)


def test_the_survival_curve_passes_through_the_tables_values_and_keeps_no_patients_time(table):
    model = model_of(table, time="months", event="died", horizons=[12, 24])
    predicted, (page,) = pages_of(model, table.head(1))
    points = np.array(re.findall(r"([\d.]+),([\d.]+)", re.search(r'id="survival" points="(.*?)"', page)[1]), float)
    times = read_model(model).pipeline.decision.link.curve[0]
    at_horizons = np.interp([12, 24], (points[:, 0] - 60) / 540 * times[-1], (230 - points[:, 1]) / 200)
    assert at_horizons == pytest.approx(predicted.loc[0, ["survival_12", "survival_24"]].tolist(), abs=0.003)
    assert len(points) > 40
    assert not np.isin(times, table["months"]).any()
    assert f"by time 24 (months) is {predicted['survival_24'][0]:.0%}" in words(page)


def test_an_amount_has_its_interval_and_parts_in_its_own_unit(table):
    model = model_of(table, outcome="size", outcome_type="continuous")
    predicted, (page,) = pages_of(model, table.head(1))
    value, low, high, mean = predicted.loc[0, ["prediction", "prediction_low", "prediction_high", "training_mean"]]
    assert f"interval is {low:.1f} to {high:.1f}." in words(page)
    assert sum(effects(page).values()) == pytest.approx(value - mean, abs=0.2)


def test_a_released_model_gets_a_page_that_says_what_it_lacks():
    model = min((Path(__file__).parents[1] / "fixtures/model-1").glob("*.robustrad"))
    loaded = read_model(model)
    new = pd.DataFrame([loaded.pipeline.preparation.knots.mean(axis=1)], columns=loaded.pipeline.names)
    text = words(pages_of(model, new)[1][0])
    assert "saved without the spread of its training patients' predictions" in text
    assert "All features" in text


def test_from_the_command_line_a_page_has_its_own_scan_and_the_tables_range(tmp_path):
    cohort = write_cohort(tmp_path, patients=18)
    params = {"setting": {"binWidth": 25}, "featureClass": {"glcm": ["Correlation", "Contrast"]}}
    features = robustrad.extract(cohort, params=params, jobs=1).table
    (tmp_path / "model.robustrad").write_bytes(model_of(features, params=params, batch=None))
    (new := pd.read_csv(cohort).iloc[[5, 2]]).to_csv(tmp_path / "new.csv", index=False)
    command(
        "predict", tmp_path / "model.robustrad", tmp_path / "new.csv", "-o", tmp_path / "p.csv", "--report", "--jobs", 1
    )
    case = pd.read_csv(tmp_path / "p.csv").iloc[1]
    page = (tmp_path / "p_pages/row-2_synthetic-003.html").read_text()
    assert page.count("<image") == 3
    volume = robustrad.extract(
        *(tmp_path / name for name in new.iloc[1][["image", "mask"]]), {"setting": {"binWidth": 25}}
    )
    assert f"{volume['original_shape_VoxelVolume'] / 1000:.3g} ml" in words(page)
    shown = re.search(r"different contours, the probability of '\w+' is (.*?)\.", words(page))[1].split(" to ")
    assert {*shown} == {f"{case[end]:.0%}" for end in ("contour_low", "contour_high")}
    assert "not a confidence interval" in words(page)


@pytest.mark.parametrize(("most", "method", "tolerance"), [(10, "enumerated", 1e-12), (2, "sampled", 0.05)])
def test_shapley_values_equal_the_mean_gain_over_every_order(monkeypatch, most, method, tolerance):
    def score(x):
        return x[:, [0]] * x[:, [1]] * x[:, [2]] + np.maximum(x[:, [2]], x[:, [3]])

    monkeypatch.setattr(shapley, "MOST_ENUMERATED", most)
    case, expected = np.array([1.0, -2.0, 0.5, 1.5]), np.zeros(4)
    for order in permutations(range(4)):
        so_far = np.zeros((1, 4))
        for feature in order:
            before = score(so_far).item()
            so_far[0, feature] = case[feature]
            expected[feature] += 2 * (score(so_far).item() - before) / 24
    decision = Decision(Projection(np.arange(4)), score, ContinuousLink(2, 7, 1, 0))
    found = shapley.shapley_values(decision, case, np.random.default_rng(0))
    assert found.method == method
    assert found.values[:, 0] == pytest.approx(expected, abs=tolerance)
    assert found.values.sum() == pytest.approx(expected.sum())
