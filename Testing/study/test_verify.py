import numpy as np
import pytest

import robustrad
from robustrad.cli.app import main
from robustrad.jobs import reference
from robustrad.study.synthetic import write_cohort

PARAMS = {"setting": {"resampledPixelSpacing": [2, 2, 2]}, "imageType": {"Original": {}, "Gradient": {}}}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("verify"), 0, patients=6)


def exit_code(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments), "--jobs", "1"])
    return stop.value.code


def test_the_pyradiomics_engine_gives_the_same_table(pyradiomics, cohort):
    ours, theirs = (
        robustrad.extract(cohort, params=PARAMS, engine=engine, jobs=1).table.filter(regex="_(glcm|shape)_")
        for engine in ("robustrad", "pyradiomics")
    )
    assert not ours.equals(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_verify_confirms_agreement(pyradiomics, cohort, tmp_path, capsys):
    assert exit_code("verify", cohort, "-o", tmp_path) == 0
    assert "6 of 6 cases agree with PyRadiomics" in capsys.readouterr().out
    assert (tmp_path / "agreement.csv").exists()


def test_verify_names_a_feature_that_differs(pyradiomics, cohort, monkeypatch, capsys):
    monkeypatch.setattr("robustrad.features.outline.diameters", lambda *_: ([1.0] * 4, None))
    assert exit_code("verify", cohort) == 1
    assert "4 differ. original_shape_Maximum" in capsys.readouterr().out


def test_without_pyradiomics_the_message_says_how_to_get_it(cohort, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv(reference.INTERPRETER_VARIABLE, str(tmp_path / "python"))
    monkeypatch.setattr(reference, "_process", reference._process.__wrapped__)
    assert exit_code("verify", cohort) == 2
    assert "pip install pyradiomics" in capsys.readouterr().err
