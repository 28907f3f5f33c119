from dataclasses import asdict

import pytest

import robustrad
from robustrad.report.blocks import Chart, Figure
from support.browser import visit
from support.feature_tables import QUICK, feature_table, small_preset, table_for

COMMON = ["volume alone", "Calibration", "Decision curve", "Results at each site", "Methods", "TRIPOD+AI"]


def report(folder, table, **settings):
    results = robustrad.train(table, folder, **settings)
    page = visit(folder / "report.html")
    assert (page.errors, page.requests, page.scripts) == ([], [], 0)
    assert len(page.ink) == sum(
        isinstance(block, Figure | Chart) for section in results.sections for block in section.blocks
    )
    assert min(page.ink) > 0.01
    assert "nan" not in page.text.split()
    return page.text


@pytest.mark.parametrize(
    ("preset", "words"),
    [
        (
            "endometriosis",
            ["original+log, ComBat", "As published: test", "by filter or band", "No test patient enters a fit"],
        ),
        ("patch-texture", ["conventional: AUC by selector and classifier", "AUC against the number"]),
        ("perturbation", ["Fourfold augmentation", "p (Holm)", "ICC (agreement) was above 0.75"]),
        ("rotation", ["Accuracy against the angle", "simoncelli", "published (leaky)"]),
    ],
)
def test_each_presets_report_draws_its_papers_figures_offline(preset, words, tmp_path):
    table = table_for(preset, feature_table(24, signal=2.5))
    text = report(tmp_path, table, **asdict(small_preset(preset)), jobs=1)
    assert [word for word in COMMON + words if word not in text] == []


def test_users_names_stay_text_with_three_classes(tmp_path):
    names = ("<script>alert(1)</script>", r"$\frac{$", "_grade")
    text = report(tmp_path, feature_table(30, signal=3, classes=names), **QUICK)
    assert all(name in text for name in names)


def section(title, table, **settings):
    results = robustrad.train(table, **QUICK | settings)
    return str(next(section for section in results.sections if section.title == title).blocks)


def test_the_methods_paragraph_states_the_cohort_and_each_step_that_was_taken():
    settings = {"selectors": ["fisher"], "feature_counts": [2, 4], "redundancy": [0.9], "resamplers": ["smote"]}
    text = section("Methods", feature_table(24, lesions=2), classifiers=["knn"], seed=7, **settings)
    expected = [
        "48 cases (24 benign and 24 malignant) from 24 patients",
        "from 33 features",
        "nested 3-fold cross-validation, split by patient (seed 7)",
        "normal scores by rank",
        "harmonised between sites by ComBat",
        "balanced with SMOTE",
        "Spearman correlation above 0.9",
        "the Fisher score, with rankers keeping 2 or 4",
        "k nearest neighbours (k = 3, 5, 7 or 10)",
        "Up to 2 inner folds",
    ]
    assert [words for words in expected if words not in text] == []


def test_the_methods_paragraph_leaves_out_the_steps_that_were_not_taken():
    text = section("Methods", feature_table(24).drop(columns="site"), scaling="z-score")
    assert [word for word in ("ComBat", "by rank", "SMOTE", "Spearman", "Selection", "ICC") if word in text] == []


def test_the_methods_and_checklists_cite_only_what_was_done():
    def cited(table, **settings):
        sections = {section.title: section.blocks for section in robustrad.train(table, **QUICK | settings).sections}
        evidence = sections["Reporting checklists"][0].frame.set_index("Topic")["Evidence here"].notna()
        topics = evidence[["Removal of redundant features", "Tuning and choice of model"]].tolist()
        return topics + [word in str(sections["Methods"]) for word in ("Platt", "tune", "imputed", "same site")]

    table = feature_table(24)
    assert not any(cited(table.drop(columns="site"), tune=False))
    table.loc[0, "original_glcm_F0"] = None
    assert all(cited(table, redundancy=[0.9], classifiers=["knn"]))
