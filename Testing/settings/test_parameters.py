import pytest

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.settings.parameters import parse_parameters


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"settings": {}}, "Did you mean 'setting'"),
        ({"setting": {"binwidth": 5}}, "Did you mean 'binWidth'"),
        ({"setting": {"binWidth": 0}}, "binWidth' cannot be 0"),
        ({"setting": ["binWidth"]}, "key: value"),
        ({"imageType": {"LOG": {}}}, "Did you mean 'LoG'"),
        ({"imageType": {"LoG": {}}}, "LoG needs its widths"),
        ({"imageType": {"LoG": {"sigmas": [1]}}}, "Did you mean 'sigma'"),
        ({"imageType": {"Wavelet": {"wavelet": "coif_1"}}}, "Did you mean 'coif1'"),
        ({"imageType": {"Original": {"resampledPixelSpacing": [1, 1, 1]}}}, "Move it to setting"),
        ({"featureClass": {"GLCM": None}}, "Did you mean 'glcm'"),
        ({"featureClass": {"glcm": ["Contrst"]}}, "Did you mean 'Contrast'"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(written, message):
    with pytest.raises(InputError, match=message):
        Extractor(parse_parameters(written))


def test_parameters_survive_being_written_and_read():
    written = {
        "setting": {"resampledPixelSpacing": [1, 1, 0], "interpolator": 2, "correctMask": True},
        "imageType": {"LoG": {"sigma": [1, 2.0], "binWidth": 3}, "Original": None},
        "featureClass": {"firstorder": ["Mean"], "shape": ["Flatness"]},
    }
    parameters = parse_parameters(written)
    assert parse_parameters(parameters.as_mapping()) == parameters
    assert parameters.setting.interpolator == "sitkLinear"
    assert Extractor(parameters).columns == (
        "original_shape_Flatness",
        "log-sigma-1-mm-3D_firstorder_Mean",
        "log-sigma-2-0-mm-3D_firstorder_Mean",
        "original_firstorder_Mean",
    )


def test_the_defaults_are_pyradiomics_107_features():
    assert len(Extractor(parse_parameters(None)).columns) == 107


def test_one_value_where_a_list_belongs_is_a_list_of_one():
    parameters = parse_parameters({"setting": {"distances": 2, "level": 2}, "imageType": {"LoG": {"sigma": 1.5}}})
    assert (parameters.setting.distances, parameters.setting.level) == ((2,), 2)
    assert parameters.setting_for("LoG").sigma == (1.5,)


@pytest.mark.parametrize(
    ("written", "place"),
    [({"convention": "ibsi"}, "under 'setting'"), ({"setting": {"kernelRadius": 2}}, "to 'voxelSetting'")],
)
def test_a_misplaced_key_is_sent_to_its_section(written, place):
    with pytest.raises(InputError, match=place):
        parse_parameters(written)
