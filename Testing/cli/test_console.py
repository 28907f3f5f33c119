from support.feature_tables import feature_table
from support.studies import command


def test_a_command_ends_with_its_summary_and_the_reports_path_alone(tmp_path, capsys):
    feature_table(12).to_csv(tmp_path / "table.csv", index=False)
    assert command("harmonize", tmp_path / "table.csv", "-o", tmp_path / "out", "--jobs", 1) == 0
    *summary, last = capsys.readouterr().out.splitlines()
    assert last == f"Report: {tmp_path / 'out' / 'report.html'}"
    assert "differed by site" in summary[0]
    assert not any(str(tmp_path) in line for line in summary)
