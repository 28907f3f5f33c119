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
_MARKER = re.compile(f"{_MASK_WORD.pattern}|{_IMAGE_WORD.pattern}")
_UNSPECIFIC = re.compile(f"{_MARKER.pattern}|(tumou?r|lesion|nodule|gtv|ctv|manual|final)s?")
_SITE = r"(site|cent(er|re)|batch)[\W_]*\d+"
_PATIENT = re.compile(rf"(?!{_SITE}$)({_SITE}[\W_]+)?.*?\d+(?:-\d+)*", re.IGNORECASE)
_WEIGHTING = re.compile(r"(^|[\W_]+)t[12][a-z]*(?![^\W_])", re.IGNORECASE)  # The digit in T1 or T2w numbers nobody.
_SEQUENCE = re.compile(r"(?<![^\W_])(t[12][a-z]*|flair|stir|adc|dwi|dce|pet|ct|mri?)(?![^\W_])", re.IGNORECASE)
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
    """Finds each mask's image. A mask is marked by a word such as 'mask' or 'seg' in its path, or by its format.

    It goes with the image whose other words all occur in the mask's path. A mask whose name says nothing more than
    'tumour mask', or a DICOM one, goes with the only image in the nearest folder. A doubtful file is left unmatched.
    """
    folder = Path(folder).absolute()
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check the path.")
    keys, masks = {}, []
    with_word: dict[str, list[Path]] = defaultdict(list)
    below: dict[Path, list[Path]] = defaultdict(list)
    for path, is_mask in _items(folder):
        words = _words(path.relative_to(folder))
        keys[path] = _key(words)
        if is_mask or any(map(_MASK_WORD.fullmatch, words)):
            masks.append(path)
            continue
        for word in keys[path] or [""]:
            with_word[word].append(path)
        for parent in (path, *path.parents):
            below[parent].append(path)

    found = {}
    for mask in masks:
        # Only the images that share the mask's rarest word can be its image.
        near = min((with_word[word] for word in keys[mask] if with_word[word]), key=len, default=with_word[""])
        within = [image for image in near if keys[image] <= keys[mask]]
        most = max((len(keys[image]) for image in within), default=0)
        fits = [image for image in within if len(keys[image]) == most] or _nearest_images(mask, below, folder)
        if len(fits) == 1:
            found[mask] = fits[0]
    # A folder that holds every image is the cohort's, and no patient's.
    images = set(found.values())
    top = Path(os.path.commonpath([image.parent for image in images])) if len(images) > 1 else folder
    pairs = tuple(Pair(_patient(image, top, folder), image, mask) for mask, image in found.items())
    return Matches(pairs, tuple(sorted(keys.keys() - found.keys() - images)))


def sequence_in(path: str) -> str:
    """The words of a path that name a kind of scan, such as 'MR_T1'; empty if there are none."""
    return "_".join(dict.fromkeys(word.upper() for word in _SEQUENCE.findall(path)))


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
    """The words of a path, split at punctuation, between letters and digits, and at the capital in 'tumorMask'."""
    name = re.sub(r"(?<=\d)_0000$", "", _IMAGE_FILE.sub("", path.as_posix()))  # nnU-Net numbers its channels.
    return re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=(?!T[rs]\b)[A-Z])", " ", name).casefold())


def _key(words: list[str]) -> frozenset[str]:
    """The words that identify a case. A number joins the word before it: 'p1_lesion2' is not 'p2_lesion1'."""
    key, stem = set(), ""
    for word in words:
        if not _MARKER.fullmatch(word):
            stem = f"{stem} {word}" if word.isdigit() else word
            key.add(stem)
    return frozenset(key)


def _nearest_images(mask: Path, below: dict[Path, list[Path]], root: Path) -> list[Path]:
    """The images in the nearest folder that has any, if nothing in the mask's path from there names a case."""
    parent = next(parent for parent in mask.parents if below[parent] or parent == root)
    if (known := _IMAGE_FILE.search(mask.name)) and known[2].lower() != "dcm":
        is_plain = all(map(_UNSPECIFIC.fullmatch, _words(mask.relative_to(parent))))
        return below[parent] if is_plain else []
    return below[parent] if parent != root or mask.parent == root else []


def _patient(image: Path, top: Path, root: Path) -> str:
    """The path's first name with a number in it, as far as that number: 'STS_001' from 'images/STS_001_T1.nii'."""
    names = [_IMAGE_FILE.sub("", part) for part in image.relative_to(top).parts + image.relative_to(root).parts]
    plain, depth = [_WEIGHTING.sub("", name).strip("_- ") for name in names], len(image.relative_to(top).parts)
    numbered = (found[0] for name in plain if (found := _PATIENT.match(name)))
    named = (name for name in plain[:depth] + names[:depth] if _key(_words(Path(name))))
    return next(numbered, None) or next(named, root.name)
