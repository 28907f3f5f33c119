"""DICOM files beyond plain slices: enhanced, compressed, PET and SEG."""

import copy
import tempfile
import zlib
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import pack_bits

from support.scans import FRAME, _dataset, _item, _rounded, dicom_slices

DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
item = _item

_GROUPS = {
    "PlanePositionSequence": ["ImagePositionPatient"],
    "PlaneOrientationSequence": ["ImageOrientationPatient"],
    "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness"],
    "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
    "MREchoSequence": ["EffectiveEchoTime"],
    "MRDiffusionSequence": ["DiffusionBValue"],
    "FrameContentSequence": ["TemporalPositionIndex"],
}


def written(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if dataset.file_meta.TransferSyntaxUID == DEFLATED_FRAMES:  # Newer than pydicom.
        dataset.preamble = bytes(128)
        dataset.file_meta.FileMetaInformationGroupLength = 0
        pydicom.dcmwrite(path, dataset, implicit_vr=False, little_endian=True, force_encoding=True)
    else:
        pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return path


def changed(slices, **tags):
    """Sets tags in every slice, and removes those given as None."""
    for one in slices:
        one.update({keyword: value for keyword, value in tags.items() if value is not None})
        for keyword in (keyword for keyword, value in tags.items() if value is None):
            one.pop(keyword, None)
    return slices


def enhanced(slices, **tags):
    """The slices as the frames of one file, in their order."""
    dataset = copy.deepcopy(slices[0])
    dataset.set_pixel_data(np.stack([one.pixel_array for one in slices]), "MONOCHROME2", 16)
    dataset.SOPClassUID, dataset.PerFrameFunctionalGroupsSequence = uid.EnhancedMRImageStorage, []
    for one in slices:
        groups = {name: {key: one.get(key) for key in keys if key in one} for name, keys in _GROUPS.items()}
        dataset.PerFrameFunctionalGroupsSequence.append(
            _item(**{name: [_item(**held)] for name, held in groups.items() if held})
        )
    return changed([dataset], **{key: None for keys in _GROUPS.values() for key in keys} | tags)[0]


def without_position(pixels, sop_class=uid.DigitalXRayImageStorageForPresentation, colour="MONOCHROME2", **tags):
    """A radiograph or an ultrasound image."""
    dataset = dicom_slices(sitk.Image(1, 1, 1, sitk.sitkInt16), SOPClassUID=sop_class, Modality="DX")[0]
    dataset.set_pixel_data(pixels, colour, 8 * pixels.itemsize)
    absent = [
        "ImagePositionPatient",
        "ImageOrientationPatient",
        "PixelSpacing",
        "SliceThickness",
        "FrameOfReferenceUID",
    ]
    return changed([dataset], **dict.fromkeys(absent) | tags)[0]


def compressed(dataset, syntax):
    """One slice in another transfer syntax. ITK encodes what pydicom cannot."""
    if syntax in (uid.RLELossless, uid.JPEGLSLossless):
        dataset.compress(syntax, generate_instance_uid=False)
        return dataset
    if syntax in (uid.JPEGLosslessSV1, uid.JPEG2000Lossless):
        with tempfile.TemporaryDirectory() as folder:
            path, codec = Path(folder, "one.dcm"), "JPEG" if syntax == uid.JPEGLosslessSV1 else "JPEG2000"
            sitk.WriteImage(sitk.GetImageFromArray(dataset.pixel_array), path, True, compressor=codec)
            encoded = pydicom.dcmread(path)
            assert encoded.file_meta.TransferSyntaxUID == syntax
            dataset["PixelData"] = encoded["PixelData"]
    if syntax == uid.ExplicitVRBigEndian:
        dataset.PixelData = dataset.pixel_array.byteswap().tobytes()
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def highdicom_seg(sources, array, kind="BINARY", names=("tumour",), **options):
    tissue = pydicom.sr.codedict.codes.SCT.Tissue
    segments = [
        highdicom.seg.SegmentDescription(number, name, tissue, tissue, "MANUAL") for number, name in enumerate(names, 1)
    ]
    identity = (uid.generate_uid(), 1, uid.generate_uid(), 1, "maker", "model", "1", "1")
    return highdicom.seg.Segmentation(sources, array, kind, segments, *identity, **options)


def plain_seg(image, planes, thickness, syntax=uid.ExplicitVRLittleEndian, **measures):
    """A binary SEG that refers to no image. ``planes`` maps a slice index, which may be fractional, to its pixels."""
    rows, columns = next(iter(planes.values())).shape
    measures |= {"PixelSpacing": list(image.GetSpacing()[1::-1]), "SliceThickness": thickness}
    cosines = _rounded(np.reshape(image.GetDirection(), (3, 3)).T[:2])
    positions = (_rounded(image.TransformContinuousIndexToPhysicalPoint((0, 0, float(z)))) for z in planes)
    dataset = _dataset(uid.SegmentationStorage, Modality="SEG", FrameOfReferenceUID=FRAME, SegmentationType="BINARY")
    dataset.update({"Rows": rows, "Columns": columns, "NumberOfFrames": len(planes), "SamplesPerPixel": 1})
    dataset.update({"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0, "PixelRepresentation": 0})
    dataset.PhotometricInterpretation = "MONOCHROME2"
    dataset.SegmentSequence = [_item(SegmentNumber=1, SegmentLabel="tumour")]
    dataset.SharedFunctionalGroupsSequence = [
        _item(
            PixelMeasuresSequence=[_item(**measures)],
            PlaneOrientationSequence=[_item(ImageOrientationPatient=cosines)],
            SegmentIdentificationSequence=[_item(ReferencedSegmentNumber=1)],
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        _item(PlanePositionSequence=[_item(ImagePositionPatient=position)]) for position in positions
    ]
    dataset.add_new("PixelData", "OB", pack_bits(np.stack(list(planes.values()))))
    if syntax == DEFLATED_FRAMES:
        dataset.PixelData = encapsulate([zlib.compress(pack_bits(plane), wbits=-15) for plane in planes.values()])
        dataset["PixelData"].is_undefined_length = True
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def referring(path, series=None, slices=None, **tags):
    """Makes a saved RTSTRUCT name a series, or a slice for each contour."""
    dataset = changed([pydicom.dcmread(path)], **tags)[0]
    if series:
        study = _item(RTReferencedSeriesSequence=[_item(SeriesInstanceUID=series[0].SeriesInstanceUID)])
        dataset.ReferencedFrameOfReferenceSequence = [_item(RTReferencedStudySequence=[study])]
    for contour, one in zip(dataset.ROIContourSequence[0].ContourSequence, slices or (), strict=bool(slices)):
        contour.ContourImageSequence = [_item(ReferencedSOPInstanceUID=one.SOPInstanceUID)]
    return written(dataset, path)
