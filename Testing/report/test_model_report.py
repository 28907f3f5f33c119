from dataclasses import asdict

import pytest

import robustrad
from robustrad.report.blocks import Chart, Figure
from support.browser import visit
from support.feature_tables import QUICK, feature_table, small_preset, tables_for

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
            ["original+log, ComBat", "Leaky AUC", "by filter or band", "tells ComBat every patient's outcome"],
        ),
        ("patch-texture", ["conventional: AUC by selector and classifier", "AUC against the number"]),
        ("perturbation", ["Fourfold augmentation", "p (Holm)", "ICC (agreement) was above 0.75"]),
        ("rotation", ["Accuracy against the angle", "simoncelli", "published (leaky)"]),
    ],
)
def test_each_presets_report_draws_its_papers_figures_offline(preset, words, tmp_path):
    tables = tables_for(preset, feature_table(24, signal=2.5))
    table = next(own for own in (tables.rotated, tables.perturbed, tables.plain) if own is not None)
    text = report(tmp_path, table, **asdict(small_preset(preset)), jobs=1)
    assert [word for word in COMMON + words if word not in text] == []


def test_users_names_stay_text_with_three_classes(tmp_path):
    names = ("<script>alert(1)</script>", r"$\frac{$", "_grade")
    text = report(tmp_path, feature_table(30, signal=3, classes=names), **QUICK)
    assert all(name in text for name in names)
