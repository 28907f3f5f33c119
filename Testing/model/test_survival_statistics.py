"""Against statsmodels, scikit-survival and lifelines, on times and risks that are full of ties."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from robustrad.model.learners.elastic_net import elastic_net_path
from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.outcomes.survival import Survival, SurvivalLink
from robustrad.stats.intervals import Bootstrap
from robustrad.stats.ordered_times import ordered_pairs
from robustrad.stats.survival import RiskSets

CASES, HORIZONS = 150, (3.0, 8.0, 15.0)


@pytest.fixture(scope="module")
def cohort():
    if not (python := os.environ.get("ROBUSTRAD_SURVIVAL_PYTHON")):
        pytest.skip("the survival packages are not installed; run 'make reference'")
    random = np.random.default_rng(0)
    x = random.normal(size=(CASES, 4)) + random.normal(size=(CASES, 1))
    failure, censoring = random.exponential(10 * np.exp(-x @ [0.7, -0.4, 0, 0.2])), random.uniform(0, 30, CASES)
    time, event = np.ceil(np.minimum(failure, censoring)), (failure <= censoring) * 1.0
    risk, site = (0.5 * x[:, 0]).round(1), random.integers(3, size=CASES)
    link = SurvivalLink(1.0, list(HORIZONS), np.array([0.7, 0.5, 0.3]), 0.0)
    outputs, cases = link(risk[:, None]), np.arange(CASES)
    given = {"x": x, "time": time, "event": event, "risk": risk, "site": site, "survival": outputs[:, 1:]}
    text = json.dumps({name: values.tolist() for name, values in given.items()} | {"horizons": HORIZONS})
    script = Path(__file__).parents[1] / "support/survival_reference.py"
    done = subprocess.run([python, "-I", script], input=text, capture_output=True, text=True, check=False)
    assert not done.returncode, done.stderr
    outcome = Survival(np.column_stack([time, event]), HORIZONS)
    predictions = Predictions(cases, 0 * cases, outcome.truth, outputs, link.predict(outputs), 0 * cases)
    return SimpleNamespace(**given, outcome=outcome, predictions=predictions, expected=json.loads(done.stdout))


def test_unpenalised_cox_regression_is_that_of_statsmodels(cohort):
    assert len(np.unique(cohort.time)) < CASES / 4
    (loss,) = cohort.outcome.losses
    ((coefficients, intercept),) = elastic_net_path(cohort.x, loss, np.ones(CASES), [(0, 0)], tolerance=1e-10)
    assert coefficients == pytest.approx(cohort.expected["coefficients"], abs=1e-8)
    assert intercept == 0
    likelihood = cohort.outcome.log_likelihood(0.3 * cohort.x.sum(axis=1)[None, :, None])
    assert likelihood == pytest.approx([cohort.expected["log_likelihood"]])
    assert cohort.outcome.p_values(cohort.x) == pytest.approx(chi2.sf(cohort.expected["score_tests"], 1))


def test_the_baseline_is_breslows(cohort):
    found = RiskSets(cohort.time, cohort.event).baseline(cohort.risk, np.array(HORIZONS))
    assert found == pytest.approx(cohort.expected["baseline"])


def test_the_metrics_are_those_of_scikit_survival_and_lifelines(cohort):
    found = cohort.outcome.estimates(cohort.predictions, Bootstrap.of(np.arange(CASES), 100, 0))
    expected, horizons = cohort.expected, found["horizons"].values()
    assert list(found["horizons"]) == ["3", "8", "15"]
    assert found["c_index"]["value"] == pytest.approx(expected["harrell"])
    assert found["uno_c"]["value"] == pytest.approx(expected["uno"])
    assert [at["auc"]["value"] for at in horizons] == pytest.approx(expected["auc"])
    assert [at["brier"]["value"] for at in horizons] == pytest.approx(expected["brier"])
    assert [at["observed_survival"] for at in horizons] == pytest.approx(expected["kaplan_meier"])
    assert found["risk_groups"]["log_rank_p"] == pytest.approx(expected["log_rank_p"])


def test_risk_groups_are_compared_within_sites(cohort):
    at_sites = replace(cohort.predictions, site=cohort.site)
    found = cohort.outcome.estimates(at_sites, Bootstrap.of(np.arange(CASES), 100, 0))["risk_groups"]
    assert found["log_rank_chi2"] == pytest.approx(cohort.expected["stratified_log_rank"])
    assert list(found["hazard_ratio"].values()) == pytest.approx(cohort.expected["hazard_ratio"], rel=1e-5)


@given(st.integers(0, 10_000), st.integers(1, 30))
def test_the_pairs_are_those_that_one_would_count_by_hand(seed, cases):
    random = np.random.default_rng(seed)
    risk, time, lead, blocks = random.integers([[5], [6], [3], [3]], size=(4, cases))
    weights = random.integers(3, size=(2, cases))
    outlasts = (time[None] > time[:, None]) | (time[None] == time[:, None]) & (lead[None] == 0)
    pairs = lead[:, None] * (outlasts & (blocks[None] == blocks[:, None]))
    right = pairs * (1 + np.sign(risk[:, None] - risk[None])) / 2
    expected = [[row @ counted @ row for row in weights] for counted in (right, pairs)]
    assert ordered_pairs(risk, time, lead, weights, blocks) == pytest.approx(np.array(expected))
