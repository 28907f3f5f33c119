import pandas as pd
import pytest

import robustrad
from robustrad.harmonization import site_model
from support.sites import simulate

NOT_FEATURES = ["KernelResolution", "CE", "ST", "KVP", "event", "days", "sex", "smoking", "histology", "egfr-mut"]


@pytest.mark.parametrize("reference", [None, "SIEMENS"])
@pytest.mark.parametrize("covariates", [{}, {"covariates": ["days", "sex"], "categorical": ["histology"]}])
def test_every_form_agrees_with_neurocombat_on_the_multiscanner_table(data, reference, covariates):
    table = data / "tables" / "multiscanner_nsclc.csv"
    agreement = robustrad.verify(
        table, batch="Manufacturer", ignore=NOT_FEATURES, reference=reference, **covariates
    ).table
    assert len(agreement) == 6
    assert (agreement.features > 85).all()
    assert (agreement.difference < 1e-4).all()


def test_every_form_agrees_with_neurocombat_on_lidc_features(data):
    cohort = pd.read_csv(data / "lidc" / "cohort.csv").groupby("site").head(50)
    cohort[["image", "mask"]] = cohort[["image", "mask"]].map(lambda path: str(data / "lidc" / path))
    agreement = robustrad.verify(robustrad.extract(cohort, jobs=1).table, batch="site").table
    assert (agreement.features > 100).all()
    assert (agreement.difference < 1e-4).all()


def test_a_wrong_estimate_would_be_found(monkeypatch):
    table = pd.concat(simulate({"A": 10, "B": 10})[:2], axis=1).drop(columns="age")
    assert robustrad.verify(table, batch="site", covariates=["outcome"]).failed == 0
    monkeypatch.setattr(site_model, "shrink", lambda count, mean, squares, *_: (mean, squares / (count - 1)))
    assert robustrad.verify(table, batch="site").failed == 5
