from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from robustrad.model.outcomes.classes import ClassLink
from robustrad.model.outcomes.continuous import ContinuousLink
from robustrad.model.outcomes.survival import SurvivalLink
from robustrad.model.selectors.estimator import FeatureSelector
from robustrad.model.signature.experiments import linear_throughout
from robustrad.model.signature.formula import Category, Number, Signature
from robustrad.model.signature.scales import scale_of
from robustrad.model.signature.text import spreadsheet_cells
from robustrad.model.validation.loop import run_split
from robustrad.model.validation.splits import outer_splits
from robustrad.report.model.nomogram import nomogram_axes
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings
from robustrad.settings.parsing import parse
from support.feature_tables import AMOUNT, SURVIVAL, experiment_of, feature_table, perturbed, with_time_and_amount

SIGNATURE = Signature(
    [
        Number("volume", "volume", np.array([0.002]), 900, 400, np.array([100.0, 2100])),
        Number("age", "age", np.array([-0.05]), 60, 10, np.array([40.0, 80])),
        Category("stage", "stage", ["II", "I", "III"], np.array([[0], [-0.5], [1.0]]), np.array([0.5, 0.3, 0.2])),
    ],
    np.array([0.4]),
    scale_of(ClassLink(["no", "yes"], 1, np.zeros(1), np.full(2, 0.5))),
)


def test_mrmr_prefers_new_information_to_a_stronger_echo():
    random, y = np.random.default_rng(0), np.arange(400) % 2
    first, second, echo, noise = random.normal(size=(4, 400))
    x = np.c_[noise, 1.2 * y + first, y + 0.6 * first + 0.8 * echo, 0.8 * y + second]
    assert FeatureSelector("fisher", count=2).fit(x, y).get_support(indices=True).tolist() == [1, 2]
    assert FeatureSelector("mrmr", count=2).fit(x, y).get_support(indices=True).tolist() == [1, 3]


def test_mrmr_takes_the_twin_without_the_outlier():
    y = np.arange(100) % 2
    tame = y + np.random.default_rng(0).normal(size=100)
    wild = np.where(tame == tame.max(), 1e4, tame)
    assert FeatureSelector("mrmr", count=2).fit(np.c_[wild, tame], y).get_support(indices=True).tolist() == [1]


@pytest.mark.parametrize("choices", [{}, {"selectors": ["fisher"]}, SURVIVAL, AMOUNT], ids=str)
def test_test_patients_change_neither_the_choice_nor_the_fit(choices):
    asked = {"max_features": 4, "clinical": ["age"], "folds": 3, "repeats": 1, "inner_folds": 2}
    settings, combat = linear_throughout(parse(ModelSettings, asked | choices), HarmonizationSettings())
    table = feature_table(45, signal=1)
    table = with_time_and_amount(table).assign(outcome=table["outcome"])
    features = [name for name in table if "_glcm_" in name]
    table = table[["patient", "case", "site", "age", *settings.outcome_columns, *features]]
    experiment = experiment_of(perturbed(table), settings, combat)
    split = outer_splits(experiment.dataset, settings, seed=0)[0]

    def after_changing(cases):
        changed = table.copy()
        for column in settings.outcome_columns:
            changed.loc[cases, column] = np.roll(table.loc[cases, column], 1)
        changed.loc[cases[2:], ["age", *features]] *= -30
        return run_split(experiment_of(perturbed(changed), settings, combat), split)[0]

    before, after = run_split(experiment, split)[0], after_changing(split.test)
    assert np.array_equal(before.used, after.used)
    assert np.array_equal(before.outputs[:, :2], after.outputs[:, :2])
    assert not np.array_equal(before.used, after_changing(split.train[:12]).used)


@pytest.mark.parametrize(
    ("scale", "outcome_at"),
    [
        (SIGNATURE.scale, expit),
        (scale_of(SurvivalLink(1, [1, 365], np.array([1, 0.8]), 0)), lambda risk: 0.8 ** np.exp(risk)),
        (scale_of(ContinuousLink(1, 0, 1, 0)), float),
    ],
    ids=["classes", "survival", "amount"],
)
def test_reading_the_nomogram_gives_the_formula(scale, outcome_at):
    axes = nomogram_axes(replace(SIGNATURE, scale=scale), 0)
    _, volume, age, stage, total, outcome = ({text: at for at, text in sorted(axis.ticks)} for axis in axes)
    points = volume["1000"] + age["50"] + stage["III"]
    place = np.interp(points, list(map(float, total)), list(total.values()))
    read = np.interp(place, list(outcome.values()), list(map(float, outcome)))
    assert read == pytest.approx(outcome_at(0.4 + 0.002 * 1000 - 0.05 * 50 + 1), abs=0.003)


def test_a_signature_without_features_has_a_formula_and_no_nomogram():
    empty = replace(SIGNATURE, terms=[])
    assert spreadsheet_cells(empty) == {"score": "=0.4", "probability_yes": "=1/(1+EXP(-A2))"}
    assert nomogram_axes(empty, 0) == []


def test_a_heading_stays_text_in_the_formula():
    odd = replace(SIGNATURE, terms=[replace(SIGNATURE.terms[0], column='T2* "a"\tb')])
    assert 'MATCH("T2~* ""a"""&CHAR(9)&"b",' in spreadsheet_cells(odd)["score"]


def test_crowded_categories_get_an_axis_each_so_that_none_is_lost():
    stage = replace(SIGNATURE.terms[2], coefficients=np.array([[0], [-0.04], [0.04]]))
    axes = nomogram_axes(replace(SIGNATURE, terms=[SIGNATURE.terms[0], stage]), 0)[2:-2]
    assert [(axis.title, axis.ticks[0][1]) for axis in axes] == [
        ("stage: I", "0"),
        ("stage: II", "1"),
        ("stage: III", "2"),
    ]
