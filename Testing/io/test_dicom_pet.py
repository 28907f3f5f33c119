"""PET to SUV. Each scan holds the same uptake, written in another of the ways that scanners use."""

import numpy as np
import pytest
from pydicom import uid

from robustrad.errors import InputError
from robustrad.io.images.case import read_case
from support.dicom import changed, enhanced, item, written
from support.pet import activity, pet
from support.scans import lesion, placed, saved_series

MASK = placed(lesion())
# 80 kg and 180 cm, by the formulas of Du Bois, James (with 120 and 128), Janmahasatian, and ideal weight.
SURFACE, JAMES_120, JAMES_128, JAMES_WOMAN, JANMAHASATIAN, IDEAL = 1.99642, 64.2963, 62.7160, 56.3654, 61.7314, 77.68


def code(value, meaning=""):
    return [item(CodeValue=value, CodeMeaning=meaning)]


START_DATE_TIME = "RadiopharmaceuticalStartDateTime"
REWRITTEN = {"SeriesTime": "150000", "AcquisitionTime": "110500", "ActualFrameDuration": 120_000}
ML = 0.5 * 0.8 * 2.5 / 1000
FORMS = {
    "Bq/ml": lambda: pet(activity()),
    "weight in grams": lambda: pet(activity(), PatientWeight=80_000),
    "dose in MBq": lambda: pet(activity(), {"RadionuclideTotalDose": 300}),
    "corrected to the injection": lambda: pet(activity(0), DecayCorrection="ADMIN", SeriesTime=None),
    "not corrected": lambda: pet(activity(3659.94), DecayCorrection="NONE", ActualFrameDuration=120_000),
    "over midnight": lambda: pet(
        activity(), {"RadiopharmaceuticalStartTime": "2330"}, SeriesTime="003000", AcquisitionTime="003000"
    ),
    "date of the injection not anonymised": lambda: pet(activity(), {START_DATE_TIME: "19990228100000"}),
    "injection in another time zone": lambda: pet(
        activity(), {START_DATE_TIME: "20240301090000+0000"}, TimezoneOffsetFromUTC="+0100"
    ),
    "zirconium after three days": lambda: pet(
        activity(73 * 3600, 282276), {START_DATE_TIME: "20240227100000", "RadionuclideHalfLife": 282276}
    ),
    "half-life from the nuclide": lambda: pet(
        activity(), {"RadionuclideHalfLife": None, "RadionuclideCodeSequence": code("C-111A1", "^18^Fluorine")}
    ),
    "first bed left out": lambda: pet(activity(), AcquisitionTime="110500"),
    "series time rewritten": lambda: pet(activity(), FrameReferenceTime=359_940, **REWRITTEN),
    "series time rewritten on GE": lambda: pet(
        activity(), Manufacturer="GEMS", FrameReferenceTime=300_000, **REWRITTEN
    ),
    "series time rewritten, no frame times": lambda: pet(activity(), SeriesTime="150000"),
    "series made on the next morning": lambda: pet(activity(), SeriesDate="20240302", SeriesTime="103000"),
    "a later frame, timed to its start": lambda: pet(
        activity(), FrameReferenceTime=300_000, **REWRITTEN | {"SeriesTime": "110000"}
    ),
    "GE's scan time": lambda: pet(activity(), private=[(0x0009100D, "DT", "20240301110000")], **REWRITTEN),
    "Siemens's decay time": lambda: pet(activity(), private=[(0x00711022, "UN", b"20190707110000")], **REWRITTEN),
    "SUV": lambda: pet(1, Units="GML", PatientWeight=None, RadiopharmaceuticalInformationSequence=None),
    "James 120": lambda: pet(JAMES_120 / 80, Units="GML", SUVType="LBM"),
    "James 128": lambda: pet(JAMES_128 / 80, Units="GML", SUVType="LBMJAMES128", PatientSize=180),
    "James, a woman": lambda: pet(JAMES_WOMAN / 80, Units="GML", SUVType="LBMJAMES128", PatientSex="F"),
    "James, other sex": lambda: pet((JAMES_120 + JAMES_WOMAN) / 160, Units="GML", SUVType="LBM", PatientSex="O"),
    "Janmahasatian": lambda: pet(JANMAHASATIAN / 80, Units="GML", SUVType="LBMJANMA"),
    "ideal weight": lambda: pet(IDEAL / 80, Units="GML", SUVType="IBW"),
    "surface": lambda: pet(SURFACE / 8, Units="CM2ML"),
    "Philips's SUV factor": lambda: pet(500, private=[(0x70531000, "DS", "0.002")], Units="CNTS"),
    "Philips's activity factor": lambda: pet(
        activity() / 4, private=[(0x70531000, "DS", "0"), (0x70531009, "UN", b"4.0 ")], Units="CNTS"
    ),
    "calibrated count rate": lambda: pet(activity() * ML, Units="CPS", CorrectedImage=["ATTN", "DCAL"]),
    "counts": lambda: pet(
        activity() * ML * 120 / 8, Units="CNTS", DoseCalibrationFactor=8, ActualFrameDuration=120_000
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_suv(tmp_path, form):
    case = read_case(saved_series(FORMS[form](), tmp_path), MASK)
    np.testing.assert_allclose(case.image.array, 2, rtol=1e-5)
    assert case.acquisition["dicom_units"] == "SUVbw"


@pytest.mark.parametrize("form", ["Bq/ml", "Janmahasatian", "Philips's SUV factor"])
@pytest.mark.parametrize(("suv", "expected"), [("lbm", 2 * JAMES_128 / 80), ("bsa", 2 * SURFACE / 8)])
def test_suv_by_lean_mass_and_surface(tmp_path, form, suv, expected):
    case = read_case(saved_series(FORMS[form](), tmp_path), MASK, suv=suv)
    np.testing.assert_allclose(case.image.array, expected, rtol=1e-5)


def test_none_keeps_the_stored_units_and_needs_no_tags(tmp_path):
    case = read_case(saved_series(pet(1234.5, PatientWeight=None), tmp_path), MASK, suv="none")
    assert (case.image.array.max(), case.acquisition["dicom_units"]) == (2469, "BQML")


def test_each_bed_of_an_uncorrected_scan_has_its_own_decay(tmp_path):
    slices = FORMS["not corrected"]()
    changed(slices[3:], AcquisitionTime="112000", RescaleSlope=f"{activity(4859.94):.9g}")
    np.testing.assert_allclose(read_case(saved_series(slices, tmp_path), MASK).image.array, 2, rtol=1e-5)


@pytest.mark.parametrize(("unit", "slope"), [("Bq/ml", activity()), ("g/ml{SUVlbm(James128)}", JAMES_128 / 80)])
def test_an_enhanced_file_states_its_units_in_a_mapping(tmp_path, unit, slope):
    slices = pet(1, {"RadionuclideTotalDose": 300}, Units=None, DecayCorrection=None, SeriesTime="150000")
    decay = {"DecayCorrected": "YES", "DecayCorrectionDateTime": "20240301110000"}
    dataset = enhanced(slices, SOPClassUID=uid.EnhancedPETImageStorage, **decay)
    mappings = [
        item(RealWorldValueSlope=one, MeasurementUnitsCodeSequence=code(name))
        for one, name in [(9.0, "{counts}"), (slope, unit)]
    ]
    dataset.SharedFunctionalGroupsSequence = [item(RealWorldValueMappingSequence=mappings)]
    np.testing.assert_allclose(read_case(written(dataset, tmp_path / "pet.dcm"), MASK).image.array, 2, rtol=1e-5)


@pytest.mark.parametrize(
    ("tracer", "tags", "named"),
    [
        ({}, {"PatientWeight": None}, r"PatientWeight \(0010,1030\) is missing"),
        ({}, {"PatientWeight": 0}, "PatientWeight .* is 0"),
        ({}, {"Units": None}, "Units .* is missing"),
        ({}, {"Units": "PROPCNTS"}, "Units .* is PROPCNTS"),
        ({}, {"Units": "CNTS"}, "SUV Scale Factor"),
        ({}, {"Units": "GML", "SUVType": "LBM", "PatientSex": ""}, "PatientSex"),
        ({}, {"Units": "CM2ML", "PatientSize": None}, "PatientSize"),
        ({}, {"DecayCorrection": None}, "DecayCorrection"),
        ({}, {"DecayCorrection": "NONE"}, "ActualFrameDuration"),
        ({}, {"SeriesTime": "150000", "NumberOfSlices": 47}, "SeriesTime .* is later than AcquisitionTime"),
        ({}, {"RadiopharmaceuticalInformationSequence": None}, "RadionuclideTotalDose"),
        ({"RadionuclideTotalDose": 300_000}, {}, "RadionuclideTotalDose .* too small"),
        ({"RadionuclideHalfLife": None}, {}, "RadionuclideHalfLife"),
        ({"RadionuclideHalfLife": 282276}, {}, "RadiopharmaceuticalStartDateTime .* days before"),
        ({"RadiopharmaceuticalStartTime": None}, {}, "RadiopharmaceuticalStartTime"),
        ({"RadiopharmaceuticalStartTime": "113000"}, {}, "RadiopharmaceuticalStartTime .* after the scan"),
    ],
)
def test_a_scan_that_cannot_be_converted_names_the_tag(tmp_path, tracer, tags, named):
    with pytest.raises(InputError, match=f"{named}.*'suv: none'"):
        read_case(saved_series(pet(1, tracer, **tags), tmp_path), MASK)


def test_the_reference_objects_give_their_suvs(data):
    folders = sorted((data / "suv").glob("DRO_?_?"))
    assert len(folders) == 12
    for folder in folders:
        case = read_case(folder / "PT", folder / "mask/DRO_mask.nii.gz")
        # This one stores SUV by surface cut to two decimals, and one such step is 0.038 of SUV by weight.
        tolerance = 0.038 if folder.name == "DRO_2_3" else 0.01
        assert np.quantile(case.image.array[case.mask], [0, 0.5, 1]) == pytest.approx([0.2, 1, 4], abs=tolerance)
