"""Pairs the images and masks in a folder by their names. Uses the standard library only, for Slicer's preview."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from robustrad.errors import InputError

_IMAGE_FILE = re.compile(r"(\.seg)?\.(nii|nii\.gz|nrrd|nhdr|mha|mhd|hdr|png|jpe?g|bmp|tiff?|dcm)$", re.IGNORECASE)
_MASK_WORD = re.compile(r"(mask|label|labelmap|seg|segmentation|roi|voi|gt|contour|rtstruct|struct|rs)s?(tr|ts)?")
_IMAGE_WORD = re.compile(r"(image|img|scan|volume|vol|dicom)s?(tr|ts)?")
_DICOM_MASK_CLASSES = re.compile(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(481\.3|66\.[47])")


@dataclass(frozen=True)
class Pair:
    patient: str
    image: Path
    mask: Path


@dataclass(frozen=True)
class Matches:
    pairs: tuple[Pair, ...]
    unmatched: tuple[Path, ...]


def match_files(folder: str | os.PathLike[str]) -> Matches:
    """A mask is marked by a word such as 'mask', 'label' or 'seg' in its path, or by its format.

    It goes with the image whose other words all occur in its own path, or failing that with the only image whose path
    has all of its words. A doubtful file is left unmatched.
    """
    folder = Path(folder).absolute()
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check the path.")
    images: dict[Path, list[str]] = {}
    masks: dict[Path, list[str]] = {}
    for path, is_mask in _items(folder):
        words = _words(path.relative_to(folder))
        is_mask = is_mask or any(_MASK_WORD.fullmatch(word.casefold()) for word in words)
        (masks if is_mask else images)[path] = [word for word in words if not _is_marker(word)]

    having = defaultdict(set)
    keys = {path: _key(words) for path, words in (images | masks).items()}
    for image in images:
        for word in keys[image]:
            having[word].add(image)
    pairs = []
    for mask in masks:
        # Only the images that share the mask's rarest word can be its own.
        near = min((having[word] for word in keys[mask] if having[word]), key=len, default=images)
        within = [image for image in near if keys[image] <= keys[mask]]
        most = max((len(keys[image]) for image in within), default=0)
        fits = [image for image in within if len(keys[image]) == most] or [
            image for image in near if keys[mask] <= keys[image] or _share_a_folder(image, mask, folder)
        ]
        if len(fits) == 1:
            pairs.append(Pair(_patient(fits[0], mask, images[fits[0]], folder), fits[0], mask))
    paired = {path for pair in pairs for path in (pair.image, pair.mask)}
    return Matches(tuple(pairs), tuple(sorted(path for path in keys if path not in paired)))


def _items(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Each image file and each folder of DICOM slices, and whether its format makes it a mask."""
    has_slices = False
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "DICOMDIR":
            continue
        if path.is_dir():
            yield from _items(path)
        elif (known := _IMAGE_FILE.search(path.name)) and known[2].lower() != "dcm":
            yield path, bool(known[1])
        elif path.is_file():
            with path.open("rb") as file:
                start = file.read(320)
            if start[128:132] == b"DICM" and _DICOM_MASK_CLASSES.search(start):
                yield path, True
            elif start[128:132] == b"DICM":
                has_slices = True
    if has_slices:
        yield folder, False


def _words(path: Path) -> list[str]:
    """Split at punctuation, between letters and digits, and at the capital in 'tumorMask'."""
    name = re.sub(r"(?<=\d)_0000$", "", _IMAGE_FILE.sub("", path.as_posix()))  # nnU-Net numbers its channels
    return re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=(?!T[rs]\b)[A-Z])", " ", name))


def _is_marker(word: str) -> bool:
    return bool(_MASK_WORD.fullmatch(word.casefold()) or _IMAGE_WORD.fullmatch(word.casefold()))


def _key(words: list[str]) -> frozenset[str]:
    """A number is tied to the word before it, so that patient 1's lesion 2 is not patient 2's lesion 1."""
    key, stem = set(), ""
    for word in map(str.casefold, words):
        stem = f"{stem} {word}" if word.isdigit() else word
        key.add(stem)
    return frozenset(key)


def _own_folder(image: Path, mask: Path, root: Path) -> str | None:
    """The first folder below the root that holds both, apart from ones like 'images'."""
    shared = Path(os.path.commonpath([image, mask.parent])).relative_to(root).parts
    return next((part for part in shared if not all(map(_is_marker, _words(Path(part))))), None)


def _share_a_folder(image: Path, mask: Path, root: Path) -> bool:
    """Whether they lie in one patient's folder, with no numbers in their names to say otherwise."""
    shared = os.path.commonpath([image, mask.parent])
    numbers = [re.findall(r"\d+", _IMAGE_FILE.sub("", str(path.relative_to(shared)))) for path in (image, mask)]
    return _own_folder(image, mask, root) is not None and not all(numbers)


def _patient(image: Path, mask: Path, words: list[str], root: Path) -> str:
    """The path's first name with a number in it, as far as that number: 'STS_001' from 'images/STS_001_T1.nii'."""
    for part in image.relative_to(root).parts:
        if numbered := re.match(
            r"(?!(?i:t[12]|site|cent(er|re)|batch)[\W_]*\d*$).*?\d+(?:-\d+)*", _IMAGE_FILE.sub("", part)
        ):
            return numbered[0]
    return _own_folder(image, mask, root) or "_".join(words) or root.name
