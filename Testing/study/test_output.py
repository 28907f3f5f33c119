import pandas as pd
import pytest

from robustrad.errors import InputError
from robustrad.study.output import FolderOutput, TableOutput
from robustrad.study.results import Results
from robustrad.tables.origin import origin_of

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


def test_a_file_that_cannot_be_written_does_not_cost_the_others(tmp_path):
    (tmp_path / "features.csv").mkdir()
    with pytest.raises(InputError, match=r"Cannot write .*features\.csv"):
        FolderOutput(tmp_path, [], "Title").write(results(1, "features", "later"))
    assert (tmp_path / "later.csv").exists()


def test_another_programs_settings_file_is_not_replaced(tmp_path):
    (tmp_path / "settings.json").write_text('{"theme": "dark"}')
    with pytest.raises(InputError, match="not written by robustrad"):
        FolderOutput(tmp_path, [], "Title")
