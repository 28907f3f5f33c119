"""The IBSI's reference tests, and its convention from the study file to the prediction."""

import numpy as np
import pandas as pd
import pytest
import yaml

import robustrad
from robustrad.errors import InputError
from robustrad.features import pair_sums
from robustrad.features.patches.texture import FEATURES
from robustrad.settings.catalogue import CONVENTIONS
from robustrad.settings.glossary import FAMILY_TITLES, describe
from robustrad.tables.column_dictionary import column_dictionary
from support.studies import command

IBSI = {"convention": "ibsi"}


def linked(data, folder, *names):
    folder.mkdir()
    for name in names:
        (folder / name).symlink_to(data / "ibsi" / name)
    return folder


@pytest.mark.parametrize(
    ("file", "separator", "column", "count"),
    [("reference_values.csv", ",", "value", 1803), ("filter_reference_values.csv", ";", "consensus_value", 323)],
)
def test_every_reference_value_is_met(data, tmp_path, file, separator, column, count):
    folder = linked(data, tmp_path / "ibsi", file, "ct_phantom", "digital_phantom")
    assert command("verify", "--ibsi", folder, "-o", tmp_path / "out") == 0

    published, table = pd.read_csv(folder / file, sep=separator), pd.read_csv(tmp_path / "out/compliance.csv")
    published = pd.concat([rows for _, rows in published.groupby(published.columns[0], sort=False)], ignore_index=True)
    known = published[column].notna()
    error, tolerance = (table["value"] - published[column]).abs(), published["tolerance"].fillna(0)
    # A reference without a tolerance is published to three figures.
    assert (error <= np.maximum(tolerance, 0.005 * published[column].abs() * (tolerance == 0)))[known].all()
    assert (table["result"] == "pass").sum() == known.sum() == count
    assert not table.duplicated(["test", "column"]).any()
    assert "were not tested" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_value_outside_its_tolerance_fails_the_command(data, tmp_path):
    folder = linked(data, tmp_path / "ibsi", "digital_phantom")
    rows = [
        "config,feature,ibsi_code,aggregation,value,tolerance",
        "digital,Mean,Q4LE,,2.15,",
        "digital,Volume,YEKZ,,597,4",
    ]
    (folder / "reference_values.csv").write_text("\n".join(rows))
    results = robustrad.verify(folder, ibsi=True)
    assert (results.failed, results.table["result"].tolist()) == (1, ["pass", "fail"])

    (folder / "reference_values.csv").write_text("config,feature\ndigital,Mean")
    with pytest.raises(InputError, match="no column 'ibsi_code'"):
        robustrad.verify(folder, ibsi=True)
    with pytest.raises(InputError, match="none of the IBSI's references"):
        robustrad.verify(tmp_path, ibsi=True)


@pytest.fixture(scope="module")
def nodules(data):
    table = pd.read_csv(data / "lidc/cohort.csv").drop_duplicates("patient").groupby("outcome").head(12)
    paths = {role: [str(data / "lidc" / path) for path in table[role]] for role in ("image", "mask")}
    return table[["patient", "outcome"]].assign(**paths, site=["a", "b"] * 12)


def test_init_follows_the_ibsis_advice_for_each_modality(data, nodules, tmp_path):
    nodules[:4].to_csv(tmp_path / "ct.csv", index=False)
    assert command("init", tmp_path / "ct.csv", "--convention", "ibsi", "-o", tmp_path / "study.yaml") == 0
    chosen = yaml.safe_load((tmp_path / "study.yaml").read_text(encoding="utf-8"))["extraction"]
    assert chosen["setting"].items() >= (IBSI | {"roundIntensities": True}).items()
    assert chosen["imageType"]["Original"] == {"binMinimum": -1000}
    with pytest.raises(InputError, match="--convention says pyradiomics"):
        robustrad.run(tmp_path / "study.yaml", convention="pyradiomics")

    folder = data / "sarcoma/STS_001"
    pd.DataFrame(
        {"image": [folder / "PET_image.nii.gz"], "mask": [folder / "PET_mask.nii.gz"], "sequence": "PET"}
    ).to_csv(tmp_path / "pet.csv", index=False)
    assert (
        "pet"
        in robustrad.init(tmp_path / "pet.csv", tmp_path / "pet.yaml", **IBSI).settings["extraction"]["featureClass"]
    )


def test_a_study_runs_from_scans_to_a_prediction(nodules, tmp_path, monkeypatch):
    steps = {"steps": ["perturbation", "rotation", "harmonization", "model"], "rotation": {"angles": [30]}}
    results = robustrad.run(
        nodules, tmp_path, **IBSI, **steps, batch="site", model={"repeats": 1, "max_features": 2}, jobs=1
    )
    features = results.tables["features"]
    assert results.failed == 0
    assert results.metrics["auc"]["value"] > 0.7
    assert (
        "size alone" in " ".join(results.summary).casefold() or "volume alone" in " ".join(results.summary).casefold()
    )

    dictionary = pd.read_csv(tmp_path / "features.dictionary.csv", dtype=str, keep_default_na=False).set_index("column")
    assert dictionary.index.tolist() == [name for name in features if name.startswith(("original", "log"))]
    assert dictionary.loc["original_shape_MeshVolume_RNU0"].tolist() == [
        "Mesh volume",
        "shape",
        "none",
        "",
        "mm³",
        "RNU0",
    ]

    from_table = robustrad.predict(tmp_path / "model.robustrad", tmp_path / "rotated_features.csv").table
    monkeypatch.setattr(pair_sums, "_add_sums", None)  # Moran's I is not among the model's features.
    from_scans = robustrad.predict(tmp_path / "model.robustrad", nodules, jobs=1).table
    pd.testing.assert_frame_equal(from_scans.filter(like="probability"), from_table.filter(like="probability"))


@pytest.mark.parametrize(
    ("column", "plain", "unit", "code"),
    [
        ("wavelet2-LLH_glcm_Idm", "Inverse difference moment (co-occurrence texture, wavelet level 2 LLH)", "", "WF0Z"),
        (
            "T1__log-sigma-1-5-mm-3D_firstorder_Mean",
            "Mean (intensity statistics, Laplacian of Gaussian 1.5 mm, T1)",
            "intensity",
            "Q4LE",
        ),
        ("original_firstorder_Entropy", "Entropy (intensity statistics)", "bit", "TLU2"),
        ("original_gldm_SmallDependenceEmphasis", "Small dependence emphasis (dependence texture)", "", "SODN"),
        ("original_shape_Maximum3DDiameter", "Maximum 3D diameter (shape)", "mm", "L0JK"),
        # PyRadiomics defines these otherwise.
        ("original_firstorder_Kurtosis", "Kurtosis (intensity statistics)", "", ""),
        ("original_shape_MajorAxisLength", "Major axis length (shape)", "mm", ""),
        ("original_glszm_ZonePercentage_25D_P30P", "Zone percentage (zone-size texture, 2.5D)", "", "P30P"),
    ],
)
def test_a_column_is_described_in_plain_words(column, plain, unit, code):
    found = describe(column)
    assert (found.plain, found.unit, found.code) == (plain, unit, code)


@pytest.mark.parametrize(
    ("image", "words"),
    [
        ("mean-5", "mean filter of 5 voxels"),
        ("laws-L5E5E5-max-energy7", "Laws L5E5E5 max-pooled energy within 7 voxels"),
        ("gabor-sigma-2-5-lambda-4-gamma-1-mean", "Gabor sigma 2.5 mm wavelength 4 mm aspect ratio 1 mean over angles"),
        ("gabor-sigma-5-lambda-4-gamma-0-5-theta-22-5", "Gabor sigma 5 mm wavelength 4 mm aspect ratio 0.5 at 22.5°"),
        ("riesz-x-simoncelli-2", "Riesz x of Simoncelli level 2"),
        ("riesz-yy-log-sigma-1-5-mm", "Riesz yy of Laplacian of Gaussian 1.5 mm"),
        (
            "patch-R0.5-S1.3-P3-K64",
            "patch patterns of band-pass ratio 0.5 on 1.3 mm voxels with 64 patterns 3 voxels wide",
        ),
        (
            "quantized-R1-Sfine-Lloyd-Ng32",
            "quantised image of band-pass ratio 1 on fine voxels with 32 Lloyd-Max levels",
        ),
    ],
)
def test_a_filters_settings_are_given_in_words(image, words):
    assert describe(f"{image}_glcm_Contrast").filter == words


def test_the_dictionary_spells_out_abbreviations_and_the_usual_aggregation():
    names = column_dictionary(f"patch-R1-Sfine-P3-K64_{feature}" for feature in FEATURES).set_index("column")["name"]
    assert names["patch-R1-Sfine-P3-K64_glszm_LZHGE"] == "Large zone high grey level emphasis"
    assert len(names) == 39
    assert names.str.len().min() > 5
    endings = ["glcm_Contrast_ACUI", "ngtdm_Strength_1X9X", "firstorder_Mean_Q4LE", "glcm_Contrast"]
    assert column_dictionary(f"original_{one}" for one in endings)["aggregation"].tolist() == [
        "3D, averaged",
        "3D",
        "",
        "",
    ]


def test_the_change_of_a_habitats_share_is_in_the_dictionary():
    (name,) = column_dictionary(["delta-absolute__habitat_share", "age"])["name"]
    assert name == "Share of the lesion, absolute change from the baseline"


def test_every_feature_has_a_description():
    for title, family in (item for families in CONVENTIONS.values() for item in families.items()):
        assert {describe(f"original_{title}_{family.ending(name)}").family for name in family.names} == {
            FAMILY_TITLES[title]
        }
    assert describe("age") is None
