"""Decodes the numbers that a frame stores."""

import re
import struct
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame
from pydicom.pixels import apply_color_lut, pixel_array, unpack_bits

from robustrad.errors import InputError
from robustrad.io.dicom.files import parsing
from robustrad.io.dicom.frames import Frame, frame_count
from robustrad.io.images.itk import read_with_itk
from robustrad.io.images.layout import check_size

_DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
# pydicom's plugin for lossless JPEG is under the GPL, and SimpleITK decodes all of these already.
_DECODED_BY_ITK = (*uid.JPEGTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
_END_OF_IMAGE = b"\xff\xd9"


def stored_values(frame: Frame) -> np.ndarray:
    """The frame's pixels as the file stores them. A colour image has red, green and blue along a third axis."""
    dataset = frame.dataset
    with parsing(dataset.filename):
        check_size((dataset.Columns, dataset.Rows), dataset.filename)
        pixels = _decoded(frame, dataset.file_meta.TransferSyntaxUID)
        if pixels.shape[:2] != (dataset.Rows, dataset.Columns):
            raise ValueError("the pixel data are not of the stated size")
        if dataset.PhotometricInterpretation == "PALETTE COLOR" and dataset.get("Modality") != "SEG":
            colours = apply_color_lut(pixels, dataset)
            # As in ITK, the colours of an 8-bit image have 8 bits.
            return (colours >> 8).astype(np.uint8) if colours.itemsize > pixels.itemsize else colours
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def _decoded(frame: Frame, syntax: uid.UID) -> np.ndarray:
    dataset = frame.dataset
    shape, count = (dataset.Rows, dataset.Columns), dataset.Rows * dataset.Columns
    if syntax == _DEFLATED_FRAMES:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        content = inflater.decompress(_compressed(frame), count * dataset.BitsAllocated // 8 + 2)
        if not inflater.eof:
            raise EOFError("a deflated frame does not end where it should")
        if dataset.BitsAllocated == 1:
            return np.asarray(unpack_bits(content))[:count].reshape(shape)
        return np.frombuffer(content, pydicom.pixels.utils.pixel_dtype(_as_plain(frame)), count).reshape(shape)
    if syntax in uid.UncompressedTransferSyntaxes:
        if dataset.BitsAllocated > 1:
            return pixel_array(dataset, index=frame.index)
        # pydicom misreads a frame that does not start on a byte.
        byte, bit = divmod(frame.index * count, 8)
        bits = unpack_bits(dataset.PixelData[byte : byte + count // 8 + 2])
        return np.asarray(bits)[bit : bit + count].reshape(shape)
    if syntax not in (*uid.JPEGLSTransferSyntaxes, *_DECODED_BY_ITK, uid.RLELossless):
        raise InputError(f"{frame.file} is compressed as {syntax.name}, which cannot be read. Export it uncompressed.")
    # JPEG decoders make up the rest of a frame that ends early.
    if syntax != uid.RLELossless and _END_OF_IMAGE not in _compressed(frame).rstrip(b"\0")[-16:]:
        raise EOFError("a compressed frame has no end")
    return _decoded_by_itk(frame) if syntax in _DECODED_BY_ITK else pixel_array(dataset, index=frame.index)


def _compressed(frame: Frame) -> bytes:
    return get_frame(frame.dataset.PixelData, frame.index, number_of_frames=frame_count(frame.dataset))


def _as_plain(frame: Frame) -> pydicom.Dataset:
    """A file's description of its pixels, without the tags by which ITK would rescale, invert or colour them."""
    plain = pydicom.Dataset()
    plain.file_meta = pydicom.FileMetaDataset()
    plain.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    plain.SOPClassUID, plain.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2"
    plain.update(frame.dataset[0x00280002:0x00280007])
    plain.update(frame.dataset[0x00280010:0x00280012])
    plain.update(frame.dataset[0x00280100:0x00280104])
    if plain.SamplesPerPixel == 1:
        plain.add_new("PhotometricInterpretation", "CS", "MONOCHROME2")
    return plain


def _decoded_by_itk(frame: Frame) -> np.ndarray:
    plain, content, syntax = _as_plain(frame), _compressed(frame), frame.dataset.file_meta.TransferSyntaxUID
    # ITK ends the whole process on a JPEG frame header with over 16 bits.
    size = re.escape(struct.pack(">HHB", plain.Rows, plain.Columns, plain.SamplesPerPixel))
    if syntax in uid.JPEGTransferSyntaxes and not re.search(
        rb"\xff[\xc0-\xc3]\x00[\x0b\x11][\x02-\x10]" + size, content
    ):
        raise ValueError("a JPEG frame's header does not fit the image")
    plain.file_meta.TransferSyntaxUID = syntax
    plain.add_new("PixelData", "OB", encapsulate([content]))
    with TemporaryDirectory() as folder:
        plain.save_as(Path(folder, "frame.dcm"), enforce_file_format=True)
        try:
            channels = [layer.array[0] for layer in read_with_itk(Path(folder, "frame.dcm"), "GDCMImageIO").volumes]
        except InputError:
            raise ValueError("a compressed frame cannot be decoded") from None
    return np.stack(channels, axis=-1) if len(channels) > 1 else channels[0]
