"""Cut and flipped bytes. DICOM has no checksum, so a flip that leaves a valid file cannot be seen."""

import zlib

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame

from robustrad.errors import InputError
from robustrad.io.images.case import read_case
from support.dicom import DEFLATED_FRAMES, compressed, enhanced, highdicom_seg, plain_seg, written
from support.scans import dicom_slices, intensities, lesion, placed, rectangle, saved_series, saved_structures

IMAGE, MASK = placed(intensities()), placed(lesion())
TRIALS = 40
CODECS = [uid.RLELossless, uid.JPEGLSLossless, uid.JPEGLosslessSV1, uid.JPEG2000Lossless]
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, *CODECS]


def structures(path, undefined_lengths):
    saved_structures({"GTV": [rectangle(IMAGE, z, (1, 7), (2, 5)) for z in range(1, 6)]}, path)
    dataset = pydicom.dcmread(path)
    for element in dataset.iterall():
        if element.VR == "SQ":
            element.is_undefined_length = undefined_lengths
    return written(dataset, path)


MASKS = {
    "SEG": lambda path: written(highdicom_seg(dicom_slices(IMAGE), lesion()), path),
    "label map": lambda path: written(highdicom_seg(dicom_slices(IMAGE), lesion(), "LABELMAP"), path),
    "JPEG-LS SEG": lambda path: written(
        highdicom_seg(dicom_slices(IMAGE), lesion(), "FRACTIONAL", transfer_syntax_uid=uid.JPEGLSLossless), path
    ),
    "deflated SEG": lambda path: written(
        plain_seg(IMAGE, dict(enumerate(lesion())), 2.5, uid.DeflatedExplicitVRLittleEndian), path
    ),
    "deflated frames": lambda path: written(plain_seg(IMAGE, dict(enumerate(lesion())), 2.5, DEFLATED_FRAMES), path),
    "RTSTRUCT": lambda path: structures(path, False),
    "RTSTRUCT of undefined lengths": lambda path: structures(path, True),
}


@pytest.fixture(params=[*SYNTAXES, "enhanced", *MASKS], ids=lambda kind: getattr(kind, "name", kind))
def inputs(request, tmp_path):
    """An image, a mask, and the file of theirs to damage."""
    if request.param in MASKS:
        return IMAGE, (path := MASKS[request.param](tmp_path / "mask.dcm")), path
    slices = dicom_slices(IMAGE)
    if request.param == "enhanced":
        return (path := written(enhanced(slices), tmp_path / "image.dcm")), MASK, path
    # The last slice is the one whose loss would leave no gap.
    path = written(compressed(slices.pop(), request.param), tmp_path / "last")
    return saved_series(slices, tmp_path), MASK, path


def outcome(image, mask):
    """All that a measurement depends on, or None for a refusal."""
    try:
        case = read_case(image, mask)
    except InputError:
        return None
    return case.image.array.astype(float).tobytes(), case.image.spacing, case.mask.tobytes()


def test_a_file_that_is_cut_anywhere_is_refused_or_gives_the_same_result(inputs):
    image, mask, path = inputs
    intact, content = outcome(image, mask), path.read_bytes()
    assert intact
    for length in [*np.random.default_rng(0).integers(1, len(content), TRIALS), *(len(content) - np.arange(1, 12))]:
        path.write_bytes(content[:length])
        assert outcome(image, mask) in (None, intact), length


def test_a_flipped_bit_is_refused_or_gives_one_result_every_time(inputs):
    image, mask, path = inputs
    content, refused = path.read_bytes(), 0
    for bit in np.random.default_rng(0).integers(128 * 8, len(content) * 8, TRIALS):
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        first = outcome(image, mask)
        assert first is None or outcome(image, mask) == first, bit
        refused += first is None
    assert refused


@pytest.mark.parametrize("syntax", CODECS, ids=lambda syntax: syntax.name)
def test_a_compressed_frame_that_ends_early_in_a_whole_file_is_refused(tmp_path, syntax):
    slices = dicom_slices(IMAGE)
    frame = get_frame(compressed(slices[2], syntax).PixelData, 0, number_of_frames=1)
    slices[2].PixelData = encapsulate([frame[:-40]])
    with pytest.raises(InputError, match="damaged or cut short"):
        read_case(saved_series(slices, tmp_path), MASK)


def test_a_deflated_file_that_swells_is_refused_before_it_is_held_in_memory(tmp_path):
    content = written(
        compressed(dicom_slices(IMAGE)[0], uid.DeflatedExplicitVRLittleEndian), tmp_path / "a"
    ).read_bytes()
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(2**24)) + packer.flush(zlib.Z_FULL_FLUSH)
    (tmp_path / "a").write_bytes(content[: 144 + int.from_bytes(content[140:144], "little")] + block * 512)
    with pytest.raises(InputError, match="expands to over 512 MB"):
        read_case(tmp_path / "a", MASK)
