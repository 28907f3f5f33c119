import pandas as pd
import pytest

from robustrad.robustness.groups import with_groups


@pytest.mark.parametrize(
    "kinds",
    [
        {"original": "unfiltered", "wavelet-LLH": "wavelet"},
        {"original": "other filters", "gradient": "other filters"},
        {
            "laws-L5E5E5-max-energy7": "Laws",
            "gabor-sigma-5-lambda-4-gamma-1-mean": "Gabor",
            "riesz-x-simoncelli-1": "Riesz",
            "riesz-yy-log-sigma-3-mm": "Riesz",
            "mean-5": "other filters",
        },
        {"patch-R1-S2-P3-K8": "patch texture", "quantized-R1-S2-equal-Ng8": "conventional texture"},
    ],
)
def test_only_a_study_with_other_filters_speaks_of_them(kinds):
    table = pd.DataFrame({"feature": ["original_shape_Sphericity", *(f"{image}_glcm_Contrast" for image in kinds)]})
    assert with_groups(table)["kind"].tolist() == ["shape", *kinds.values()]
