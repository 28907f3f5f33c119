"""Without a parameter file, no command measures texture on a few grey levels."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import yaml

import robustrad
from robustrad.errors import InputError
from robustrad.io.parameters import read_extraction
from robustrad.study import context
from support.scans import lesion, placed, saved
from support.studies import command

ENTROPY = "original_firstorder_Entropy"


def image(low, high, surround=0.0, spacing=(2, 2, 2)):
    array = np.full(lesion().shape, surround)
    array[1:-1, 1:-1, 1:-1] = np.random.default_rng(0).uniform(low, high, (5, 10, 14))
    array[1, 2, 3:5] = low, high
    return placed(array, spacing)


def cohort(folder, images, **columns):
    mask = saved(placed(lesion(), images[0].GetSpacing()), folder / "mask.nrrd")
    paths = [saved(one, folder / f"{number}.nrrd") for number, one in enumerate(images)]
    pd.DataFrame({"image": paths, "mask": mask, **columns}).to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


@pytest.fixture
def pet(tmp_path):
    return cohort(tmp_path, [image(2, 8 + number) for number in range(3)])


@pytest.mark.parametrize("name", ["extract", "perturb", "rotate", "verify"])
def test_a_command_stops_and_offers_auto(pet, name, capsys):
    assert command(name, pet, "-o", pet.with_name("out")) == 2
    message = capsys.readouterr().err
    assert "a typical region 1 grey level," in message
    assert "--params auto" in message
    assert not pet.with_name("out").exists()


def test_habitats_choose_their_own_settings_and_say_so(pet):
    plain, auto = (robustrad.habitats(pet, params=params, stability=False, jobs=1) for params in (None, "auto"))
    pd.testing.assert_frame_equal(plain.table, auto.table)
    assert plain.table[ENTROPY].min() > 1
    assert "chosen as --params auto does" in " ".join(plain.summary)


@pytest.mark.parametrize(("name", "more"), [("extract", []), ("perturb", ["--perturbations", "erosion"])])
def test_auto_gives_the_settings_of_init(pet, name, more, capsys):
    robustrad.init(pet, pet.with_name("study.yaml"))
    chosen = read_extraction(yaml.safe_load(pet.with_name("study.yaml").read_text())["extraction"]).as_mapping()
    output = pet.with_name("out.csv" if name == "extract" else "out")
    assert command(name, pet, "--params", "auto", "-o", output, "--jobs", 1, *more) == 0
    record = pet.parent / ("out.settings.json" if name == "extract" else "out/settings.json")
    assert yaml.safe_load(record.read_text())["settings"]["extraction"] == chosen
    assert chosen["setting"]["binWidth"] == 0.2  # The largest round width that gives a range of 7 at least 32 levels.
    assert "A bin width of 0.2" in capsys.readouterr().out


def test_auto_serves_check_and_wins_over_a_study_file(pet):
    assert "grey levels in original" in " ".join(robustrad.check(pet, jobs=1).metrics["cautions"])
    assert "grey levels" not in " ".join(robustrad.check(pet, params="auto", jobs=1).metrics["cautions"])
    robustrad.init(pet, study := pet.with_name("study.yaml"), params={}, steps=[])
    assert robustrad.run(study, jobs=1).table[ENTROPY].max() < 0.01
    assert robustrad.run(study, params="auto", jobs=1).table[ENTROPY].min() > 3


@pytest.mark.usefixtures("pyradiomics")
def test_auto_keeps_to_what_pyradiomics_has_when_that_computes(pet):
    assert robustrad.verify(pet, params="auto", jobs=1).failed == 0


def test_one_lesion_stops_and_takes_auto_in_memory_as_from_files(pet):
    files = pet.with_name("0.nrrd"), pet.with_name("mask.nrrd")
    in_memory = [sitk.ReadImage(path) for path in files]
    for given, output in ((in_memory, None), (files, pet.with_name("one.csv"))):
        with pytest.raises(InputError, match='params="auto"'):
            robustrad.extract(*given, output=output)
    features = robustrad.extract(*in_memory, "auto")
    assert features[ENTROPY] > 3
    assert features == robustrad.extract(*files, "auto", output=pet.with_name("one.csv"))


def test_a_parameter_file_is_taken_at_its_word(pet):
    assert robustrad.extract(pet, params={}, jobs=1).table[ENTROPY].max() < 0.01


def test_the_limit_is_eight_levels_in_a_typical_region_of_each_sequence(tmp_path):
    seven, eight = image(100, 274), image(100, 275)
    assert robustrad.extract(cohort(tmp_path, [seven, eight, eight]), jobs=1).failed == 0
    with pytest.raises(InputError, match="region 7 grey levels"):
        robustrad.extract(cohort(tmp_path, [seven, seven, eight]))
    with pytest.raises(InputError, match="region in the sequence 'T2' 7 grey levels"):
        robustrad.extract(cohort(tmp_path, [seven, eight, eight], sequence=["T2", "T1", "T1"]))


def test_narrow_ct_keeps_the_usual_width_with_a_caution(tmp_path):
    results = robustrad.extract(cohort(tmp_path, [image(30, 90, surround=-1000.0)]), jobs=1)
    assert results.failed == 0
    assert "3 grey levels" in results.summary[0]
    assert "usual width for CT" in results.summary[0]


def test_a_constant_region_is_measured(tmp_path):
    assert robustrad.extract(cohort(tmp_path, [image(5, 5)]), jobs=1).table["original_firstorder_Mean"][0] == 5


def test_a_sound_cohort_costs_three_readings(tmp_path, monkeypatch):
    read, read_row = [], context.read_row
    monkeypatch.setattr(context, "read_row", lambda row, **more: read.append(row) or read_row(row, **more))
    robustrad.extract(cohort(tmp_path, [image(0, 900)] * 12), jobs=1)
    assert len(read) == 3


def test_thick_slices_leave_no_column_empty(tmp_path):
    thick = cohort(tmp_path, [image(0, 900, spacing=(0.5, 0.5, 6))] * 2)
    results = robustrad.run(thick, steps=[], jobs=1)
    assert results.settings["extraction"]["setting"]["force2D"]
    assert set(results.table["status"]) == {"ok"}
    assert len(results.table.filter(regex="^original_").columns) == 107


def test_one_cause_is_reported_once_with_its_count(tmp_path):
    table = pd.read_csv(cohort(tmp_path, [image(0, 900)] * 30))
    table.loc[1:24, "mask"] = [str(tmp_path / f"patient {name}/mask.nii") for name in "abcdefghijklmnopqrstuvwx"]
    for place, labels in ((25, [1, 2]), (26, [3, 7, 12])):
        mask = lesion() * np.resize(labels, lesion().shape).astype(np.uint8)
        table.loc[place, "mask"] = str(saved(placed(mask, (2, 2, 2)), tmp_path / f"labels{place}.nrrd"))
    for results, verb in ((robustrad.extract(table, jobs=1), "failed"), (robustrad.check(table, jobs=1), "would fail")):
        missing, several = (line for line in results.summary if "The mask" in line)
        assert missing.startswith(f"24 rows {verb} (2, 3, 4, 5, 6 and 19 more). The first: The mask does not exist")
        assert several.startswith(f"2 rows {verb} (26, 27). The first: The mask has several labels")
