import re
from base64 import b64decode
from io import BytesIO
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from PIL import Image

import robustrad
from robustrad.errors import InputError
from robustrad.io.images.case import Case
from robustrad.io.row import Row
from robustrad.jobs import measuring
from robustrad.jobs.pictures import lesion_picture
from robustrad.report.pictures import sheet
from robustrad.report.pictures.slices import outline
from robustrad.stats.suspects import rank
from robustrad.volume import Volume
from support.browser import visit
from support.scans import placed, saved

PARAMS = {"setting": {"binWidth": 10}, "featureClass": {"firstorder": ["Mean"], "shape": ["VoxelVolume"]}}
UPRIGHT = tuple(np.eye(3).ravel())
HOSTILE = "<script>alert(1)</script>\x07 & Co"
PLANTED = {
    3: "Unusually large",
    5: "Unusually dark",
    8: "1 speck apart",
    11: "as if cut off",
    13: "edge of the scan",
    16: "in 2 pieces",
    18: "speck of 1 voxel",
    20: "does not exist",
}


def ball(radius, centre=(16, 16, 16)):
    return np.linalg.norm(np.moveaxis(np.indices((32, 32, 32)), 0, -1) - centre, axis=-1) <= radius


def write_cohort(folder, planted):
    """Balls of about 50 HU in lung. The ``planted`` rows, counted from 0, have the wrong masks of ``PLANTED``."""
    random, rows = np.random.default_rng(0), []
    for number in range(24):
        wrong = number if number in planted else None
        mask = ball(15 if wrong == 3 else random.uniform(4.5, 5.5), (2 if wrong == 13 else 16, 16, 16))
        image = np.where(mask, random.normal(50, 8), -800) + random.normal(0, 20, mask.shape)
        if wrong == 5:
            mask = np.roll(mask, 8, axis=2)
        elif wrong == 11:
            mask = ball(5.5)
            mask[17:], image[ball(5.5)] = False, 50
        elif wrong == 18:
            mask = ball(0)
        mask[3, 3, 28] |= wrong == 8
        mask[16] &= wrong != 16
        rows.append({"patient": HOSTILE if number == 1 else f"Doe^{number}", "image": f"{number}.nrrd"})
        rows[-1]["mask"] = f"{number}_mask.nrrd"
        saved(placed(image.astype(np.int16), (1, 1, 1), direction=UPRIGHT), folder / rows[-1]["image"])
        if wrong != 20:
            saved(placed(mask.astype(np.uint8), (1, 1, 1), direction=UPRIGHT), folder / rows[-1]["mask"])
    pd.DataFrame(rows).to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("wrong"), PLANTED)


def run(cohort, output, **more):
    return robustrad.run(cohort, output, **{"params": PARAMS, "steps": [], "jobs": 1} | more)


def tiles(page):
    return {int(row): text for row, text in re.findall(r'id="row-(\d+)">(.*?)</figure>', page.read_text(), re.DOTALL)}


@pytest.mark.parametrize("command", ["check", "run"])
def test_planted_wrong_masks_come_first_with_their_reasons_and_no_other_is_accused(wrong, tmp_path, command):
    results = run(wrong, tmp_path) if command == "run" else robustrad.check(wrong, tmp_path, params=PARAMS, jobs=1)
    shown = tiles(tmp_path / "contact_sheet.html")
    assert {row - 1 for row in list(shown)[: len(PLANTED)]} == PLANTED.keys()
    assert all(words in shown[row + 1] for row, words in PLANTED.items())
    assert sum('class="reason"' in tile for tile in shown.values()) == len(PLANTED)
    assert [row for row, tile in shown.items() if "<image" not in tile] == [21]  # One voxel fails, but is drawn.
    assert "<circle" in shown[9]
    assert results.tables["contact_sheet"]["row"].tolist() == list(shown)
    for name in "report.html", "report.json":
        assert not re.search(r"image/jpeg|Doe\^", (tmp_path / name).read_text())


def test_the_sheet_says_that_it_is_private_and_keeps_names_as_text(wrong, tmp_path):
    run(wrong, tmp_path)
    seen = visit(tmp_path / "contact_sheet.html")
    assert seen.text.startswith("For your own eyes.")
    assert (seen.scripts, seen.errors) == (0, [])
    assert "&lt;script&gt;alert(1)&lt;/script&gt;\\x07 &amp; Co" in tiles(tmp_path / "contact_sheet.html")[2]


def test_a_second_run_reads_no_scan_and_gives_the_same_sheet_with_its_copies(tmp_path, monkeypatch):
    cohort, steps = write_cohort(tmp_path, ()), {"steps": ["perturbation", "rotation"], "rotation": {"angles": [40]}}
    first = run(cohort, tmp_path / "out", **steps)
    page = (tmp_path / "out/contact_sheet.html").read_text()
    assert not first.tables["contact_sheet"]["suspect"].any()
    assert re.findall(r'"small">([^<]+)</figcaption>', page) == ["erosion", "dilation"] * 2 + ["0°", "40°"] * 2
    drawn, eroded = (re.search(rf'"{kind}" d="(.*?)"', page)[1] for kind in ("contour", "changed"))
    assert 0.75 < enclosed(eroded) / enclosed(drawn) < 0.95
    monkeypatch.setattr(measuring, "read_row", lambda *_: pytest.fail("A scan was read."))
    run(cohort, tmp_path / "out", **steps)
    assert (tmp_path / "out/contact_sheet.html").read_text() == page


def test_pictures_change_no_number_can_be_left_out_and_replace_no_file_of_the_user(wrong, tmp_path):
    without = run(wrong, tmp_path, pictures=False)
    assert not list(tmp_path.glob("contact_sheet*"))
    (tmp_path / "contact_sheet.html").write_text("mine")
    with pytest.raises(InputError, match="not written by robustrad"):
        run(wrong, tmp_path)
    (tmp_path / "contact_sheet.html").unlink()
    pd.testing.assert_frame_equal(run(wrong, tmp_path).table, without.table)
    assert (tmp_path / "contact_sheet.html").read_text().count("<image") == 2 * 23  # Though the cache had none.


def test_a_large_cohort_gets_pages_of_a_bounded_size(wrong, tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "TILES_A_PAGE", 10)
    run(wrong, tmp_path)
    pages = [tiles(tmp_path / f"contact_sheet{page}.html") for page in ("", "_2", "_3")]
    assert [*map(len, pages)] == [10, 10, 4]
    assert sorted(row for page in pages for row in page) == list(range(1, 25))
    assert 'href="contact_sheet_3.html"' in (tmp_path / "contact_sheet.html").read_text()


@pytest.mark.parametrize("count", [8, 30, 1000])
def test_clean_cohorts_of_any_size_seldom_raise_an_alarm(count):
    random, alarms = np.random.default_rng(count), 0
    for _ in range(100):
        columns = {"volume_ml": random.lognormal(1, 1, count), "mean_intensity": random.normal(0, 30, count)}
        alarms += any(verdict.reasons for verdict in rank(columns, count))
    assert alarms <= 3


def test_mr_is_judged_against_its_own_scan_and_a_common_flaw_marks_nobody():
    random = np.random.default_rng(0)
    columns = {"modality": np.full(20, "MR"), "mean_intensity": random.normal(300, 10, 20)}
    columns |= {"relative_intensity": random.normal(0.8, 0.05, 20), "touches_edge": np.arange(20) < 10}
    columns["mean_intensity"][2], columns["relative_intensity"][7] = 30_000, 0.03  # Another scanner; a mask in the air.
    verdicts = rank(columns, 20)
    assert [verdict.place for verdict in verdicts if verdict.reasons] == [7]
    assert sorted(verdict.place for verdict in verdicts if verdict.remarks) == list(range(10))


def enclosed(path):
    """The voxels within an outline: in each row, those between its upright edges."""
    rows = {}
    for x, y, length in re.findall(r"M(\d+) (\d+)v(\d+)", path):
        for row in range(int(y), int(y) + int(length)):
            rows.setdefault(row, []).append(int(x))
    return sum(sum(sorted(edges)[1::2]) - sum(sorted(edges)[::2]) for edges in rows.values())


def test_an_outline_holds_exactly_the_masks_voxels():
    mask = np.random.default_rng(0).random((9, 13)) < 0.5
    assert enclosed(outline(mask)) == mask.sum()


def picture_of(image, mask, name="scan.nrrd", modality=None):
    case = Case(Volume.from_sitk(image), sitk.GetArrayFromImage(mask) > 0)
    return lesion_picture(case, Row(Path(name), Path(name), None, "p", "p", "p", modality=modality))


def greys(view):
    return np.asarray(Image.open(BytesIO(b64decode(re.search(r'base64,(.*?)"', view)[1]))), float)


def test_views_are_radiological_and_true_to_scale_in_every_storage_order():
    voxels, mask = np.full((12, 40, 40), -100, np.int16), np.zeros((12, 40, 40), np.uint8)
    mask[4:8, 15:25, 10:30] = 1  # 12 mm high, 10 mm deep and 20 mm wide.
    voxels[5:, :24, :20] = 240  # In LPS, that is the right, the front and the head.
    image, mask = (placed(array, (1, 1, 3), direction=UPRIGHT) for array in (voxels, mask))
    expected = picture_of(image, mask, modality="CT")
    assert [plane for plane, _ in expected["views"]] == ["axial", "coronal"]
    assert expected["window"] == "soft tissue window"
    axial, coronal = (view for _, view in expected["views"])
    assert greys(axial)[5, 5] > 240 > 50 > max(greys(axial)[5, -5], greys(axial)[-5, 5])
    across, down = map(float, re.search(r"matrix\((\S+) 0 0 (\S+) ", coronal).groups())
    assert down / across == pytest.approx(3, 1e-3)
    assert float(re.search(r'"bar" d="M3 97h(.*?)"/><text[^>]*>10 mm', coronal)[1]) == pytest.approx(10 * across, 1e-3)
    assert greys(coronal)[1, 5] > 240 > 50 > max(greys(coronal)[1, -5], greys(coronal)[-2, 5])
    for axes in permutations(("RL", "AP", "SI")):
        for order in map("".join, product(*axes)):
            stored = (sitk.DICOMOrient(one, order) for one in (image, mask))
            assert picture_of(*stored, modality="CT")["views"] == expected["views"], order


def test_a_flat_picture_has_one_view_and_no_sides_and_pet_is_black_where_it_is_hot():
    pixels, mask = np.full((30, 50), 0.5, np.float32), np.zeros((30, 50), np.uint8)
    pixels[10:20, 20:30], mask[10:20, 20:30], pixels[0, 0] = 8, 1, np.nan
    picture = picture_of(*map(sitk.GetImageFromArray, (pixels, mask)), "scan.png", "PET")
    ((plane, view),) = picture["views"]
    assert (plane, picture["facts"]["area_mm2"], picture["facts"]["touches_edge"]) == ("", 100, False)
    assert ">R<" not in view
    assert greys(view)[15, 20] < 10 < 225 < greys(view)[-2, -2]
