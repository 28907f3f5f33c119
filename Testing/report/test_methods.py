"""Every declared setting that moves a number changes the methods. A new setting is tested without being listed."""

from copy import copy
from dataclasses import replace
from functools import cache

import pandas as pd
import pytest

import robustrad
from robustrad.errors import InputError
from robustrad.io.cohort import Cohort
from robustrad.model.evaluation.evaluation import evaluate
from robustrad.model.validation.recipes import list_recipes
from robustrad.model.validation.splits import outer_splits
from robustrad.report.model.methods import methods_section
from robustrad.settings.catalogue import IMAGE_TYPES
from robustrad.settings.extraction import Extraction, ImageSettings, Parameters
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings
from robustrad.settings.schema import describe
from robustrad.settings.study import StepSettings, StudySettings
from robustrad.study.context import Study
from robustrad.study.methods import with_methods
from robustrad.study.results import Results
from robustrad.study.synthetic import write_cohort
from robustrad.tables.origin import Origin, stamp
from support.feature_tables import (
    AMOUNT,
    QUICK,
    SURVIVAL,
    experiment_of,
    feature_table,
    perturbed,
    with_time_and_amount,
)

MOVE_NO_NUMBER = {"title", "class_names"}
# These name the inputs, or choose what is modelled or run. The tests at the end change them in whole commands.
CHOOSE_THE_INPUT = {"cohort", "clinical_table", "steps", "external", "new_sites", "outcome_type"}

# What must hold for a setting to have any effect.
NEEDS = {
    **{key: {"normalize": True} for key in ("normalizeRegion", "normalizeScale", "removeOutliers")},
    **{key: {"resegmentRange": (0.0, 3.0)} for key in ("resegmentMode", "resegmentShape")},
    **{key: {"augmentation_draws": 1} for key in ("augmentation_area_change", "augmentation_superpixel_area")},
    **{key: {"leak_through": "selection"} for key in ("leak_outcome", "leak_scaler")},
    **{key: {"resamplers": ("none", "ros")} for key in ("amounts", "resample_for_selection_only", "paired_test")},
    **dict.fromkeys(("time", "event", "horizons", "keep_volume"), SURVIVAL | {"time": ("days",)}),
    **{key: {"rings": ("0:5",)} for key in ("ring_range", "ring_within", "ring_avoid")},
    "interpolator": {"resampledPixelSpacing": (1.0, 1.0, 1.0)},
    "force2Ddimension": {"force2D": True},
    **{key: {"maps": ("original_firstorder_Entropy",)} for key in ("intensity", "radius")},
    "noise": {"perturbations": ("noise",)},
    "feature_counts": {"selectors": ("fisher",)},
    "test_share": {"validation": "held-out"},
}
# Texts that no rule could invent.
TEXTS = {
    "outcome": "grade",
    "positive": "benign",
    "test_where": "site=North",
    "rings": "0:5",
    "ring_range": "0:100",
    "voxel_sizes": "2",
    "conventional_voxel_sizes": "2",
    "bands": "LLH",
    "lawsKernels": "E5L5S5",
    "rieszOrders": "2",
    "clinical": "age",
}
MODEL = {name: value for name, value in QUICK.items() if name != "jobs"}


def other_values(option):
    """Values that the declaration allows, other than the present one."""
    now = option.default
    first = now[0] if isinstance(now, tuple) and now else now
    if option.choices:
        values = option.choices
    elif option.key in TEXTS or option.types == (str,):
        values = [TEXTS.get(option.key, "other")]
    elif option.types == (bool,):
        values = [not now]
    else:
        values = [first + 1, first + 2, first / 2] if first else [2, 3, 0.5]
    if option.many and not option.single:
        values = [(value,) for value in values] + [(1.0, 2.0), (1.0, 2.0, 3.0)]
    return [value for value in values if value != now]


def changes(settings, key):
    """The settings with that one in force, and the same with each other value that is accepted."""
    before = replace(settings, **{name: value for name, value in NEEDS.get(key, {}).items() if hasattr(settings, name)})
    (option,) = (option for option in describe(before) if option.key == key)
    for value in other_values(option):
        try:
            yield before, replace(before, **{key: value})
        except InputError:
            continue


def differ(text_of, before, after):
    try:
        return text_of(before) != text_of(after)
    except InputError:  # Such as a learner for another kind of outcome.
        return False


def unstated(bases, text_of, skipped=()):
    """The keys of which no change, from any of the bases, changes the text."""
    keys, text_of = [option.key for option in describe(bases[0]) if not option.section], cache(text_of)
    return [
        key
        for key in keys
        if key not in {*MOVE_NO_NUMBER, *CHOOSE_THE_INPUT, *skipped}
        and not any(differ(text_of, *pair) for base in bases for pair in changes(base, key))
    ]


def methods_of(results):
    blocks = next(section.blocks for section in results.sections if section.title == "Methods")
    return " ".join(getattr(block, "text", block) for block in blocks)


PET = stamp(pd.DataFrame({"dicom_units": ["SUVbw"], "original_glcm_Id": [1]}), Origin(), ["original_glcm_Id"])


def study_text(settings=StudySettings(), parameters=Parameters(), ran=None):  # noqa: B008
    study = Study(settings, Cohort(PET, (), ()), (), Extraction(parameters, rings=settings))
    return methods_of(with_methods(Results({"features": PET}), study, ran or {}))


def test_every_extraction_setting_changes_the_methods():
    every_filter = dict.fromkeys(IMAGE_TYPES, {})  # noqa: RUF024
    bases = [ImageSettings(sigma=(1.0,), convention=convention) for convention in ("pyradiomics", "ibsi")]
    assert unstated(bases, lambda setting: study_text(parameters=Parameters(setting, every_filter))) == []


@pytest.mark.parametrize(
    "step", [step for step in describe(StepSettings) if step.key != "model"], ids=lambda one: one.key
)
def test_every_setting_of_a_step_changes_the_methods(step):
    assert unstated([type(step.default)()], lambda settings: study_text(ran={step.key: settings})) == []


def test_every_setting_of_the_study_changes_the_methods():
    ran = {"rotation": StudySettings.rotation}
    assert unstated([StudySettings()], lambda settings: study_text(settings, ran=ran)) == []


@cache
def evaluation_of(kind):
    """One small validation, of two sequences with perturbed copies."""
    table = feature_table(18, per_image=1)
    table = table.assign(died=with_time_and_amount(table)["died"], days=with_time_and_amount(table)["days"])
    table = perturbed(pd.concat([table.assign(sequence=name) for name in ("T1", "T2")]))
    experiment = experiment_of(table, ModelSettings(**MODEL, **NEEDS["time"] if kind == "survival" else {}))
    splits = outer_splits(experiment.dataset, experiment.settings, 0)
    evaluation = evaluate(experiment, splits, lambda function, items, _: list(map(function, items)))
    assert evaluation.metrics
    return evaluation


def model_text(settings, combat=HarmonizationSettings()):  # noqa: B008
    """The methods as they would be after a validation with these settings, without running it."""
    done = evaluation_of(settings.kind)
    dataset = done.dataset if "perturbation" in settings.robustness_filters else replace(done.dataset, tests=())
    recipes, splits = list_recipes(dataset, settings), outer_splits(dataset, settings, 0)
    experiment = replace(done.validation.experiment, dataset=dataset, recipes=recipes, settings=settings, combat=combat)
    validation = replace(done.validation, experiment=experiment, splits=splits)
    evaluation = copy(done)  # It keeps its metrics.
    vars(evaluation).update(validation=validation, published=validation if settings.leak_through else None)
    return methods_section(evaluation).blocks


def test_every_setting_of_the_model_changes_the_methods():
    assert unstated([ModelSettings(**MODEL)], model_text, skipped=["positive"]) == []
    assert unstated([HarmonizationSettings()], lambda combat: model_text(ModelSettings(**MODEL), combat)) == []


def test_the_methods_follow_the_outcome_and_the_external_test(tmp_path):
    table, quick = feature_table(18, per_image=1), QUICK | {"tune": False}
    other = feature_table(12, per_image=1, seed=1).assign(site="East", patient=range(12))
    other.to_csv(tmp_path / "east.csv", index=False)
    tested = {"external": [tmp_path / "east.csv"]}
    for given, settings, words in [
        (table, tested | {"positive": "benign"}, ["positive class was 'benign'", "east (12 cases)", "had not seen"]),
        (table, tested | {"new_sites": "adapt"}, ["positive class was 'malignant'", "adapted to East"]),
        (with_time_and_amount(table), AMOUNT, ["The amount 'level'", "nothing records how"]),
    ]:
        text = methods_of(robustrad.train(given, **quick, **settings))
        assert [phrase for phrase in words if phrase not in text] == []


def test_a_table_brings_its_extraction_to_the_methods_and_no_step_that_did_not_make_it(tmp_path):
    params = {
        "setting": {"binWidth": 7.5, "resampledPixelSpacing": [3, 3, 2.5], "wavelet": "haar", "padDistance": 3},
        "imageType": {"Original": {"binMinimum": -1000}, "LoG": {"sigma": [3.0], "binCount": 16}},
        "featureClass": {"shape": ["MeshVolume"], "glcm": ["Contrast", "Idm"]},
    }
    cohort = write_cohort(tmp_path / "scans", patients=12)
    whole = methods_of(robustrad.run(cohort, tmp_path, params=params, steps=["perturbation"], jobs=1))
    text = methods_of(robustrad.train(tmp_path / "features.csv", **QUICK, harmonization=["none"]))
    expected = [
        "by the definitions of PyRadiomics",
        "resampled to 3 × 3 × 2.5 mm by cubic B-spline",
        "Laplacian of Gaussian (LoG widths: 3 mm)",
        "bin width of 7.5, starting at -1000 (for the unfiltered image)",
        "bin count of 16 (for Laplacian of Gaussian)",
        "margin: 3 voxels",
        "only Contrast and Idm",
    ]
    assert [words for words in expected if words not in text or words not in whole] == []
    assert [word for word in ("haar", "erosion", "ICC", "ComBat", "SUV", "rotat", "cluster") if word in text] == []
    assert "erosion by 15%" in whole
    assert "erosion by 15%" in methods_of(robustrad.train(tmp_path / "perturbed_features.csv", **QUICK))
