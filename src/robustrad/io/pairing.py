"""Pairs the images and masks in a folder by their names. Uses the standard library only, for Slicer's preview."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from robustrad.errors import InputError
from robustrad.io.patient_names import numbered_patients
from robustrad.wording import readable

_IMAGE_FILE = re.compile(
    r"(\.seg)?\.(nii|nii\.gz|nrrd|nhdr|mha|mhd|hdr|hdr\.gz|png|jpe?g|bmp|tiff?|dcm)$", re.IGNORECASE
)
_MASK_WORD = re.compile(r"(mask|label|labelmap|seg|segm|segmentation|roi|voi|gt|contour|rtstruct|struct|rs)s?(tr|ts)?")
_IMAGE_WORD = re.compile(r"(image|img|scan|volume|vol|dicom)s?(tr|ts)?")
_MARKER = re.compile(f"{_MASK_WORD.pattern}|{_IMAGE_WORD.pattern}")
_UNSPECIFIC = re.compile(f"{_MARKER.pattern}|(tumou?r|lesion|nodule|gtv|ctv|manual|final)s?")
_TARGET_WORD = re.compile(r"[gcp]tv[a-z]?")
_WEIGHTING = re.compile(r"(^|[\W_]+)t[12][a-z]*(?![^\W_])", re.IGNORECASE)  # The digit in T1 or T2w numbers nobody.
_SEQUENCE = re.compile(
    r"(?<![^\W_])(?<!vertebrae_)(t[12][a-z]*|flair|stir|adc|dwi|dce|pet|pt(?![\W_]*\d)|suv|ct|mri?)(?![^\W_])",
    re.IGNORECASE,
)
_NNUNET_CHANNEL = re.compile(r"(?<![^/])imagesT[rs]/[^/]*_(0\d{3})\.[^/]*$")
_NOT_AN_ORGAN = re.compile(
    r"(reader|rater|observer|expert|lesion|nodule|tumou?r|r|l)?[\W_]*(\d+|[a-z])?", re.IGNORECASE
)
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
    """Finds each mask's images. A mask is marked by a word such as 'mask' or 'seg' in its path, or by its format.

    It goes with the image whose other words all occur in the mask's path, or else with each scan that differs from
    that only by its sequence. A mask whose name says nothing more than 'tumour mask', or a DICOM one, goes with the
    only image in the nearest folder. A doubtful file is left unmatched.
    """
    folder = Path(folder).absolute()
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check the path.")
    is_mask = {
        path: by_format or any(map(_MASK_WORD.fullmatch, _words(_name(path, folder))))
        for path, by_format in _items(folder)
    }
    found = _paired(is_mask, folder)
    # Among the files that are left, 'gtv' marks a mask, and the TIFF files of one folder are slices.
    used = {path for pair in found for path in pair}
    targets = [path for path in is_mask if path not in used and any(map(_TARGET_WORD.fullmatch, _words(path.name)))]
    stacks = _tiff_stacks([path for path in is_mask if not is_mask[path] and path not in used], used, folder)
    if targets or stacks:
        is_mask = {path: kind for path, kind in is_mask.items() if path.parent not in stacks or kind}
        is_mask |= dict.fromkeys(targets, True) | dict.fromkeys(stacks, False)
        found = _paired(is_mask, folder)

    patients = _patients(list(dict.fromkeys(image for image, _ in found)), folder)
    pairs = tuple(Pair(patients[image], image, mask) for image, mask in found)
    return Matches(pairs, tuple(sorted(is_mask.keys() - {path for pair in found for path in pair})))


def sequence_in(path: str) -> str:
    """The words of a path that name a kind of scan, such as 'MR_T1', or nnU-Net's channel; else empty."""
    if channel := _NNUNET_CHANNEL.search(path):
        return f"channel{int(channel[1])}"
    return "_".join(dict.fromkeys(word.upper() for word in _SEQUENCE.findall(path)))


def region_in(pair: Pair) -> str:
    """The structure that a mask is named after, as in TotalSegmentator's 'segmentations/liver.nii.gz'; else empty."""
    name = _IMAGE_FILE.sub("", pair.mask.name)
    is_set_apart = pair.mask.parent.parent == pair.image.parent and _MASK_WORD.fullmatch(pair.mask.parent.name.lower())
    is_structure = not (_NOT_AN_ORGAN.fullmatch(name) or any(map(_MARKER.fullmatch, _words(name))))
    return name if is_set_apart and is_structure and pair.patient not in name else ""


def named_after(names: Sequence[tuple[str, str]]) -> list[int]:
    """Of several (mask, image) names, the places of those where the mask's has all of the image's words, and most."""
    keys = [list(map(_key_of_file, pair)) for pair in names]
    counts = [len(image) if image <= mask else 0 for mask, image in keys]
    return [place for place, count in enumerate(counts) if count and count == max(counts)]


def numbers_differ(mask: str, image: str) -> bool:
    """Whether two names number the same word differently, as 'p1' and 'p2_mask' do."""
    first, second = _key_of_file(mask), _key_of_file(image)
    stems = [{word.rpartition(" ")[0] for word in words if " " in word} for words in (first - second, second - first)]
    return bool(stems[0] & stems[1])


@lru_cache(maxsize=4096)
def _key_of_file(name: str) -> frozenset[str]:
    return _key(_IMAGE_FILE.sub("", name))


class _ByWords:
    """Finds the images whose identifying words all occur among a mask's."""

    def __init__(self, keys: dict[Path, frozenset[str]]) -> None:
        self._keys, self._with_word = keys, defaultdict[str, list[Path]](list)
        counts = Counter(word for key in keys.values() for word in key)
        self._words = set(counts)
        for image, key in keys.items():  # Under its rarest word, so that a mask has few to look at.
            self._with_word[min(sorted(key), key=counts.__getitem__, default="")].append(image)

    def fullest_within(self, key: frozenset[str]) -> list[Path]:
        """Those with the most words. An image without any fits only a mask that shares none with another."""
        within = [image for word in sorted(key) for image in self._with_word[word] if self._keys[image] <= key]
        if not within and not key & self._words:
            return self._with_word[""]
        most = max((len(self._keys[image]) for image in within), default=0)
        return sorted(image for image in within if len(self._keys[image]) == most)


def _paired(is_mask: dict[Path, bool], folder: Path) -> list[tuple[Path, Path]]:
    """Each image with each of its masks, in the order of the masks."""
    names = {path: _name(path, folder) for path in is_mask}
    images = [path for path in is_mask if not is_mask[path]]
    by_name = _ByWords({image: _key(names[image]) for image in images})
    bare_keys = {image: _key(_SEQUENCE.sub(" ", names[image])) for image in images}
    by_bare_name = _ByWords(bare_keys)
    sequences = {path: sequence_in(path.relative_to(folder).as_posix()) for path in is_mask}
    below: dict[Path, list[Path]] = defaultdict(list)
    for image in images:
        for parent in (image, *image.parents):
            below[parent].append(image)

    found = []
    for mask in filter(is_mask.get, is_mask):
        fits = by_name.fullest_within(_key(names[mask]))
        if not fits and not _is_dicom(mask):
            wanted = set(sequences[mask].split("_")) - {""}
            scans = by_bare_name.fullest_within(_key(_SEQUENCE.sub(" ", names[mask])))
            fits = [scan for scan in scans if wanted <= set(sequences[scan].split("_"))]
        fits = fits or _nearest_image(mask, below, folder)
        kinds = {sequences[image] for image in fits} - {""}
        if len(fits) == 1 or (len(kinds) == len(fits) and len({bare_keys[image] for image in fits}) == 1):
            found += [(image, mask) for image in fits]
    return found


def _tiff_stacks(unpaired: list[Path], used: Collection[Path], root: Path) -> set[Path]:
    """The folders with three or more TIFF files, of which none has a mask."""
    counts = Counter(path.parent for path in unpaired if path.suffix.lower() in (".tif", ".tiff"))
    stacks = {parent for parent, count in counts.items() if count > 2 and _key(_name(parent, root))}
    return stacks - {path.parent for path in used}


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


def _is_dicom(path: Path) -> bool:
    return path.suffix.lower() == ".dcm" or not _IMAGE_FILE.search(path.name)


def _name(path: Path, root: Path) -> str:
    """The path from the root, without its suffix or nnU-Net's number for the channel."""
    written = path.relative_to(root).as_posix()
    return re.sub(r"_\d{4}$" if _NNUNET_CHANNEL.search(written) else r"(?<=\d)_0000$", "", _IMAGE_FILE.sub("", written))


def _words(name: str) -> list[str]:
    """The words of a name, split at punctuation, between letters and digits, and at the capital in 'tumorMask'."""
    return re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=(?!T[rs]\b)[A-Z])", " ", readable(name)).casefold())


def _key(name: str) -> frozenset[str]:
    """The words that identify a case. A number joins the word before it: 'p1_lesion2' is not 'p2_lesion1'."""
    key, stem = set(), ""
    for word in _words(name):
        if not _MARKER.fullmatch(word):
            stem = f"{stem} {word}" if word.isdigit() else word
            key.add(stem)
    return frozenset(key)


def _nearest_image(mask: Path, below: dict[Path, list[Path]], root: Path) -> list[Path]:
    """The only image in the nearest folder that has any, if nothing in the mask's path from there names a case."""
    parent = next(parent for parent in mask.parents if below[parent] or parent == root)
    if _is_dicom(mask):
        is_plain = parent != root or mask.parent == root
    else:
        is_plain = all(map(_UNSPECIFIC.fullmatch, _words(_name(mask, parent))))
    return below[parent] if is_plain and len(below[parent]) == 1 else []


def _patients(images: Sequence[Path], root: Path) -> dict[Path, str]:
    """Each image's patient: by the first name in its path with a number, or else by the first that says anything."""
    # A folder that holds every image is the cohort's, and no patient's.
    top = Path(os.path.commonpath([image.parent for image in images])) if len(images) > 1 else root
    names = [_name(image, top).split("/") for image in images]
    whole = [[*parts, *_name(image, root).split("/")] for image, parts in zip(images, names, strict=True)]
    plain = [[_WEIGHTING.sub("", name).strip("_- ") for name in parts] for parts in whole]
    patients = {}
    for image, parts, unweighted, numbered in zip(images, names, plain, numbered_patients(plain), strict=True):
        patients[image] = numbered or next(filter(_key, unweighted[: len(parts)] + parts), root.name)
    return patients
