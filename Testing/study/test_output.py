import pandas as pd

from robustrad.study.output import FolderOutput, TableOutput
from robustrad.study.results import Results
from robustrad.study.table_origin import origin_of

TABLE = pd.DataFrame({"original_firstorder_Mean": [1.0]})


def results(width, *tables):
    return Results(tables=dict.fromkeys(tables, TABLE), settings={"extraction": {"setting": {"binWidth": width}}})


def bin_width(path):
    return origin_of(path, TABLE).settings["extraction"]["setting"]["binWidth"]


def test_each_table_in_a_reused_folder_keeps_the_settings_that_made_it(tmp_path):
    TableOutput(tmp_path / "features.csv", []).write(results(1, "features"))
    FolderOutput(tmp_path, [], "First").write(results(2, "features", "perturbed_features"))
    assert bin_width(tmp_path / "features.csv") == 2

    last = FolderOutput(tmp_path, [], "Second").write(results(3, "features"))

    assert (bin_width(tmp_path / "features.csv"), bin_width(tmp_path / "perturbed_features.csv")) == (3, 2)
    assert "perturbed_features.csv" in last.summary[-1]
