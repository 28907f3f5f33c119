import json
import zipfile
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustrad
from robustrad import InputError
from robustrad.model import file as storage
from robustrad.model.evaluation.explain import contributions
from robustrad.model.learners.predictors import Forest, Linear
from robustrad.model.validation.loop import fit_final
from robustrad.settings.model import ModelSettings
from robustrad.tables.measurements import CaseLayout
from support.feature_tables import CLASSIFIERS, experiment_of, feature_table

FIXTURES = Path(__file__).parents[1] / "fixtures"


def fitted(classifier="logistic", selector="none", classes=("a", "b"), clinical=()):
    settings = ModelSettings(clinical=clinical, classifiers=(classifier,), selectors=(selector,), inner_folds=2)
    experiment = experiment_of(feature_table(30, signal=2, classes=classes), settings)
    return storage.Model(
        fit_final(experiment)[1], CaseLayout({"": {}}, {}, "site", []), None, False, None, {}
    ), experiment.dataset.measured


@pytest.fixture(scope="module")
def saved():
    return storage.to_bytes(fitted()[0])


def rezipped(data, change):
    with zipfile.ZipFile(BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize(("selector", "classes"), [("anova", ("a", "b")), ("sspca", ("a", "b", "c"))])
def test_a_saved_model_predicts_exactly_as_before(classifier, selector, classes):
    model, cases = fitted(classifier, selector, classes)
    probabilities = storage.from_bytes(storage.to_bytes(model)).pipeline.outputs(cases)
    assert np.array_equal(probabilities, model.pipeline.outputs(cases))
    assert probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("model-*/*.robustrad")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_model_of_each_format_still_opens_and_predicts(path):
    expected = pd.read_csv(path.with_name("cases.csv"))
    predicted = robustrad.predict(path, expected).table
    assert predicted["probability_malignant"].tolist() == pytest.approx(expected[path.stem].tolist())


def test_damage_anywhere_is_refused_or_harmless(saved):
    refused = 0
    for place in np.random.default_rng(0).integers(len(saved), size=150):
        try:
            model = storage.from_bytes(saved[:place] + bytes([saved[place] ^ 0x10]) + saved[place + 1 :])
        except InputError as error:
            refused += "damaged" in str(error)
        else:
            assert storage.to_bytes(model) == saved
    assert refused > 120


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"patient,outcome\n",
        lambda data: data[: len(data) // 2],
        lambda data: rezipped(data, lambda members: members.pop("0.npy")),
        lambda data: rezipped(
            data, lambda members: members.update({"model.json": members["model.json"].replace(b'"a"', b'"z"')})
        ),
    ],
)
def test_a_file_that_is_cut_edited_or_something_else_is_refused(saved, damage):
    with pytest.raises(InputError, match="not a model file, or it is damaged"):
        storage.from_bytes(damage(saved))


def test_a_pickled_array_is_never_loaded(saved):
    def plant(members):
        np.save(buffer := BytesIO(), np.array([{}]), allow_pickle=True)
        members.pop("sha256.txt")
        members["0.npy"] = buffer.getvalue()
        members["sha256.txt"] = storage._digest(members)

    with pytest.raises(InputError, match="allow_pickle=False"):
        storage.from_bytes(rezipped(saved, plant))


def test_a_tree_that_leads_nowhere_is_refused_before_it_is_followed(monkeypatch):
    model = fitted("random-forest")[0]
    pipeline, trees = model.pipeline, model.pipeline.decision.predictor.trees
    broken = replace(pipeline.decision, predictor=Forest(replace(trees, left=trees.left + 10**9)))
    with monkeypatch.context() as patched:
        patched.setattr(storage, "_probabilities", lambda *_: np.zeros(1))
        data = storage.to_bytes(replace(model, pipeline=replace(pipeline, decision=broken)))
    with pytest.raises(InputError, match="a node that there is not"):
        storage.from_bytes(data)


def test_a_model_that_computes_differently_here_is_refused(saved, monkeypatch):
    monkeypatch.setattr(Linear, "__call__", lambda self, x: x @ self.coefficients + self.intercepts + 1e-4)
    with pytest.raises(InputError, match="no longer gives the test predictions"):
        storage.from_bytes(saved)


def test_a_later_format_asks_for_an_update(saved):
    def advance(members):
        content = json.loads(members["model.json"])
        content["map"]["format"] += 1
        members["model.json"] = json.dumps(content).encode()

    with pytest.raises(InputError, match="later release"):
        storage.from_bytes(rezipped(saved, advance))


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("selector", ["none", "pca"])
@pytest.mark.parametrize("clinical", [(), ("age",)])
def test_only_needed_features_count_and_each_contributes_what_imputing_it_would_change(classifier, selector, clinical):
    model, cases = fitted(classifier, selector, clinical=clinical)
    pipeline, cases = model.pipeline, cases.take(np.arange(3))
    whole, effects = pipeline.outputs(cases), contributions(pipeline, cases)
    for name in cases.names:
        change = whole - pipeline.outputs(replace(cases, values=np.where(cases.names == name, np.nan, cases.values)))
        assert change == pytest.approx(effects[:, pipeline.needed == name].sum(axis=1), abs=1e-9)
    assert effects.any()


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_model_of_the_first_format_keeps_its_numbers_when_it_is_saved_again(classifier):
    expected = pd.read_csv(FIXTURES / "model-1" / "cases.csv")
    again = storage.to_bytes(storage.from_bytes((FIXTURES / "model-1" / f"{classifier}.robustrad").read_bytes()))
    predicted = robustrad.predict(again, expected).table
    assert predicted["probability_malignant"].tolist() == pytest.approx(expected[classifier].tolist())
