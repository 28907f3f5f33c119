"""One lesion turned about its centre of mass, and its features at each angle."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.features.intensity import rounded
from robustrad.features.lesion import Features
from robustrad.features.region import Region, checked_box, prepare
from robustrad.features.resampling import MOST_VOXELS, as_3d
from robustrad.features.rings import TurnedRegion
from robustrad.features.threads import in_threads, threads_for
from robustrad.randomness import generator
from robustrad.robustness.rigid import SPLINE_MEMORY, SmoothMask, Spline
from robustrad.robustness.variants import Variant
from robustrad.settings.robustness import RotationSettings
from robustrad.volume import Box, Volume, bounding_box

_MARGIN = 10  # voxels kept around the turned lesion, unless the parameters crop closer
_NEAR_BORDER = "Not rotated, because the lesion lies too near the image border."
_X, _Z = np.array([1.0, 0, 0]), np.array([0, 0, 1.0])


def planned_angles(settings: RotationSettings) -> list[tuple[float, int]]:
    """The angle and draw of each copy, the unrotated reference first."""
    return [(angle, draw + 1) for angle in settings.levels for draw in range((settings.draws or 1) if angle else 1)]


def rotated_features(
    extractor: Extractor, image: Volume, mask: np.ndarray, settings: RotationSettings, seed: int = 0, key: str = ""
) -> list[Variant]:
    """The features at every planned angle. ``seed`` and ``key``, which names the case, fix all random draws."""
    lesion = Turntable(extractor, image, mask)
    filtered = hasattr(extractor, "margin") or extractor.looks_around

    def turned_by(planned: tuple[float, int]) -> Variant:
        angle, draw = planned
        rotation, facts = draw_rotation(angle, settings, _random_for(seed, key, angle, draw), lesion.normal)
        if angle and lesion.mirrored and settings.border == "exclude":
            features = Features.unmeasured(extractor.columns, _NEAR_BORDER)
        else:
            try:
                features = extractor.measure(lesion.turned(rotation, surroundings=filtered))[0]
            except InputError as error:
                if not angle:
                    raise
                features = Features.unmeasured(extractor.columns, error)
        labels = {"angle": angle, "draw": draw, **facts, "mirrored": lesion.mirrored}
        return Variant(labels, replace(features, notes=(*lesion.notes, *features.notes)))

    return in_threads(turned_by, planned_angles(settings), threads_for(lesion.voxels))


def rotated_regions(
    extractor: Extractor, image: Volume, mask: np.ndarray, settings: RotationSettings, seed: int, key: str
) -> Iterator[Region]:
    """Every copy that ``rotated_features`` measures, one at a time."""
    lesion = Turntable(extractor, image, mask)
    for angle, draw in planned_angles(settings):
        if angle and lesion.mirrored and settings.border == "exclude":
            raise InputError(_NEAR_BORDER)
        yield lesion.turned(draw_rotation(angle, settings, _random_for(seed, key, angle, draw), lesion.normal)[0])


def rotated_lesion(
    extractor: Extractor,
    image: Volume,
    mask: np.ndarray,
    angle: float,
    settings: RotationSettings,
    seed: int = 0,
    key: str = "",
) -> Region:
    """The image and mask that ``rotated_features`` measures in its first draw of this angle."""
    return next(rotated_lesions(extractor, image, mask, [angle], settings, seed, key))


def rotated_lesions(
    extractor: Extractor,
    image: Volume,
    mask: np.ndarray,
    angles: Sequence[float],
    settings: RotationSettings,
    seed: int,
    key: str,
) -> Iterator[Region]:
    """As ``rotated_lesion``, for several angles."""
    lesion = Turntable(extractor, image, mask)
    for angle in angles:
        yield lesion.turned(draw_rotation(angle, settings, _random_for(seed, key, angle, 1), lesion.normal)[0])


def _random_for(seed: int, key: str, angle: float, draw: int) -> np.random.Generator:
    return generator(seed, key, "rotation", float(angle), draw)


def draw_rotation(
    angle: float, settings: RotationSettings, random: np.random.Generator, normal: np.ndarray | None = None
) -> tuple[np.ndarray, dict[str, float]]:
    """A rotation matrix in patient space, and its angles in degrees. A single slice turns about its ``normal``."""
    facts = {}
    if not angle:
        rotation = np.eye(3)
    elif settings.sampling == "exact":
        rotation = _about(random.normal(size=3) if normal is None else normal * random.choice((-1, 1)), angle)
    elif normal is None:
        facts = {"pitch": random.normal(angle, settings.tilt_spread), "yaw": random.normal(0, angle)}
        rotation = _about(_Z, facts["yaw"]) @ _about(_X, facts["pitch"])
    else:
        rotation = _about(normal, random.normal(angle, settings.tilt_spread))
    return rotation, facts | {"total_angle": float(np.degrees(np.arccos(np.clip((rotation.trace() - 1) / 2, -1, 1))))}


def _about(axis: np.ndarray, degrees: float) -> np.ndarray:
    x, y, z = axis / np.linalg.norm(axis)
    cross, radians = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), np.radians(degrees)
    return np.eye(3) + np.sin(radians) * cross + (1 - np.cos(radians)) * cross @ cross


def _corner_and_size(box: Box) -> np.ndarray:
    return np.array([(side.start, side.stop - side.start) for side in box]).T


class Turntable:
    """A corrected scan around one lesion, ready to be resampled once for each rotation.

    Past its border the scan is mirrored before it is turned. Every angle, 0 included, then sees the same made-up
    tissue in the same place beside the lesion, and none sees an artificial edge.
    """

    def __init__(self, extractor: Extractor, image: Volume, mask: np.ndarray) -> None:
        setting, dimensions = extractor.parameters.setting, mask.ndim
        # Vectors are in array order here, and a 2D image is one slice of a volume.
        direction = np.eye(3)
        direction[:dimensions, :dimensions] = np.reshape(image.direction, (dimensions, -1))
        direction, native = direction[:, ::-1], np.array([*image.spacing, 1.0][2::-1])
        deep = np.array(as_3d(mask).shape) > 1
        if np.count_nonzero(deep) < 2:
            raise InputError("The image is a single row of voxels, which cannot be rotated.")
        self.normal = None if deep.all() else direction[:, deep.argmin()]

        wanted = np.array([*(setting.resampledPixelSpacing or [native[deep].min()] * 3), 0][2::-1])
        self._spacing = np.where(deep & (wanted > 0), wanted, native)
        self._to_patient, self._to_index = direction * self._spacing, np.linalg.inv(direction * native)
        margin = max(setting.padDistance, 0 if setting.preCrop or setting.resampledPixelSpacing else _MARGIN)
        if hasattr(extractor, "margin"):
            margin = np.ceil(extractor.margin(self._spacing[::-1]) / self._spacing).astype(int)
        elif (needed := extractor.margins(tuple(self._spacing[-dimensions:]), _MARGIN)).any():
            # A filter that needs the whole image sees the usual margin, since a turned scan has no end.
            voxels = np.rint(needed / self._spacing[-dimensions:]).astype(int)
            margin = np.maximum(margin, np.pad(voxels, (3 - dimensions, 0)))
        self._setting = setting
        self._room = np.ceil(getattr(extractor, "ring_reach", 0) / self._spacing).astype(int) * deep
        self._margin = margin * deep + self._room

        extent = _corner_and_size(checked_box(as_3d(mask)))[1] * native
        # No corner of a turned box lies farther than this from the lesion.
        reach = np.linalg.norm(extent * deep) + np.linalg.norm((self._margin + 1) * self._spacing * deep)
        if np.prod(extent / self._spacing + 2 * self._margin) > MOST_VOXELS:
            raise InputError(
                "The lesion is too large to rotate at this voxel size. Set a larger resampledPixelSpacing."
            )
        room = tuple(reach + SPLINE_MEMORY * native[-dimensions:])
        source = prepare(
            image, mask, replace(setting, resampledPixelSpacing=None, preCrop=True, roundIntensities=False), room
        )
        self._image, array, mask = source.image, as_3d(source.image.array), as_3d(source.mask)
        self._spline, self._mask = Spline(array), SmoothMask(mask)

        self.voxels = int(np.count_nonzero(mask) * np.prod(native / self._spacing))
        """About how many a turned copy has."""

        first, size = _corner_and_size(box := bounding_box(mask))
        self._centre = first + np.array(
            [
                np.average(np.arange(size[axis]), weights=np.count_nonzero(mask[box], tuple({0, 1, 2} - {axis})))
                for axis in range(3)
            ]
        )
        needed = setting.padDistance * self._spacing / native * deep
        real = size + np.minimum(first, needed) + np.minimum(array.shape - first - size, needed)
        self.mirrored = round(1 - float(np.prod(real / (size + 2 * needed))), 6)
        """The share of the lesion's box, with the filters' margin, that lies outside the scan."""
        self.notes = list(source.notes)
        if self.mirrored:
            self.notes.append("The lesion lies near the image border, beyond which the scan was mirrored.")
        if self._mask.thin:
            self.notes.append("The lesion is too thin for label-Gaussian resampling, so the nearest voxel was used.")

    def turned(self, rotation: np.ndarray, surroundings: bool = True) -> Region:
        """The region whose point ``x`` shows the scan at ``centre + rotation @ (x - centre)``."""
        matrix = self._to_index @ rotation @ self._to_patient
        mask, first = self._mask.sample(matrix, self._centre)
        if not mask.any():
            raise InputError("The lesion vanishes when it is resampled. Choose a smaller resampledPixelSpacing.")
        box, margin = bounding_box(mask), self._margin if surroundings else self._room
        first += _corner_and_size(box)[0] - margin
        mask = np.pad(mask[box], margin[:, None].repeat(2, axis=1))
        array = self._spline.sample(matrix, self._centre + matrix @ first, mask.shape)

        dimensions = self._image.array.ndim
        centre = self._image.position(self._centre[::-1][:dimensions])
        origin = centre + (self._to_patient @ first)[:dimensions]
        spacing, shape = self._spacing[::-1][:dimensions], mask.shape[-dimensions:]
        turned = Volume(array.reshape(shape), tuple(spacing.tolist()), tuple(origin.tolist()), self._image.direction)
        turned = rounded(turned, self._setting)
        rotation = rotation[:dimensions, :dimensions]
        return TurnedRegion(turned, mask.reshape(shape), rotation=rotation, offset=centre - rotation @ centre)
