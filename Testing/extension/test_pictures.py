import pandas as pd
from RadiomicsModel import RadiomicsModelLogic

import robustrad
from robustrad.study.synthetic import write_cohort
from RobustRadiomicsLib.SceneSettings import SceneSettings
from support.feature_tables import feature_table
from support.slicer_host.panels import give_file


def test_the_button_opens_the_sheet_of_a_check_and_the_review_follows_its_order(open_panel, user, tmp_path):
    SceneSettings().set("jobs", 1)
    panel = open_panel("RadiomicsRobustness")
    give_file(panel, "cohort", write_cohort(tmp_path, patients=4))
    panel.run("Check")
    panel.press("Pictures")
    (opened,) = user.opened
    assert opened.read_text().count("<image") == 8
    panel.run("Next case")
    assert panel.text("review").startswith(pd.read_csv(panel.result.file("contact_sheet.csv"))["patient"][0])


def test_the_logic_writes_a_page_for_each_case_and_one_case_needs_no_index(tmp_path):
    table, logic = feature_table(20, signal=2, per_image=1), RadiomicsModelLogic()
    robustrad.train(table, tmp_path / "model", folds=2, repeats=1, inner_folds=2, bootstraps=100, jobs=1)
    for count, opening in (1, ["row-1"]), (2, ["index", "row-1", "row-2"]):
        table.head(count).to_csv(tmp_path / "new.csv", index=False)
        logic.predict(tmp_path / "model/model.robustrad", tmp_path / "new.csv", report=True)
        assert [page.name[:5] for page in logic.lastResult.pictures] == opening
