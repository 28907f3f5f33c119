"""Small scans, as ITK images and as DICOM. No two axes share a size or a spacing, so a swap cannot hide."""

import numpy as np
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, RTStructureSetStorage, generate_uid

SHAPE, SPACING, ORIGIN = (7, 12, 16), (0.5, 0.8, 2.5), (-11.0, 23.0, 105.0)
OBLIQUE = sitk.Euler3DTransform((0, 0, 0), 0.3, -0.2, 0.5).GetMatrix()
FRAME = "1.2.3.4"


def intensities(shape=SHAPE, seed=0):
    return np.random.default_rng(seed).integers(-1000, 400, shape).astype(np.int16)


def lesion():
    """An L, which no flip or swap of axes leaves as it is."""
    mask = np.zeros(SHAPE, np.uint8)
    mask[1:4, 2:8, 3:6] = mask[1:3, 2:4, 3:12] = 1
    return mask


def placed(array, spacing=SPACING, origin=ORIGIN, direction=OBLIQUE):
    image = sitk.GetImageFromArray(array, isVector=array.ndim == 4)
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    image.SetDirection(direction)
    return image


def saved(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, str(path))
    return path


def _dataset(sop_class, **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.update({"SOPClassUID": sop_class, "SOPInstanceUID": generate_uid(), "StudyInstanceUID": "1.2.3", **tags})
    return dataset


def _item(**tags):
    item = Dataset()
    item.update(tags)
    return item


def _rounded(numbers):
    return np.round(numbers, 6).ravel().tolist()


def dicom_slices(image, **tags):
    array, series = sitk.GetArrayFromImage(image), generate_uid()
    blank = ("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "StudyID", "StudyDate", "StudyTime")
    common = dict.fromkeys((*blank, "AccessionNumber"), "") | {
        "Modality": "CT",
        "SeriesInstanceUID": series,
        "FrameOfReferenceUID": FRAME,
        "ImageOrientationPatient": _rounded(np.reshape(image.GetDirection(), (3, 3)).T[:2]),
        "PixelSpacing": [image.GetSpacing()[1], image.GetSpacing()[0]],
        "SliceThickness": image.GetSpacing()[2],
        "RescaleSlope": 1,
        "RescaleIntercept": 0,
    }
    slices = []
    for z, pixels in enumerate(array):
        position = _rounded(image.TransformIndexToPhysicalPoint((0, 0, z)))
        slices.append(_dataset(CTImageStorage, ImagePositionPatient=position, **common | tags))
        slices[-1].set_pixel_data(pixels, "MONOCHROME2", 16)
    return slices


def saved_series(slices, folder):
    """Named as a PACS would: without a suffix, and in no useful order."""
    folder.mkdir(parents=True, exist_ok=True)
    for one in slices:
        one.save_as(folder / one.SOPInstanceUID[::-1].replace(".", "")[:12], enforce_file_format=True)
    return folder


def rectangle(image, z, x, y):
    """The outline of the voxels ``[z, y[0]:y[1], x[0]:x[1]]``, in patient space."""
    corners = [(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])]
    return [image.TransformContinuousIndexToPhysicalPoint((i - 0.5, j - 0.5, z)) for i, j in corners]


def saved_structures(structures, path, frame=FRAME):
    """``structures`` maps each name to its outlines."""
    dataset = _dataset(RTStructureSetStorage, Modality="RTSTRUCT", SpecificCharacterSet="ISO_IR 192")
    dataset.StructureSetROISequence, dataset.ROIContourSequence = [], []
    for number, (name, outlines) in enumerate(structures.items(), 1):
        contours = [
            _item(
                ContourGeometricType="CLOSED_PLANAR" if len(points) > 1 else "POINT",
                NumberOfContourPoints=len(points),
                ContourData=_rounded(points),
            )
            for points in outlines
        ]
        dataset.StructureSetROISequence.append(
            _item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
        )
        dataset.ROIContourSequence.insert(0, _item(ReferencedROINumber=number, ContourSequence=contours))
    dataset.save_as(path, enforce_file_format=True)
    return path
