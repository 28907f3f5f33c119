"""Running one filter on an array."""

from robustrad.features.filters.registry import FILTERS
from robustrad.features.filters.view import View
from robustrad.settings.catalogue import ImageType
from robustrad.settings.parameters import parse_parameters
from robustrad.volume import whole_box


def setting_of(image_type, **setting):
    return parse_parameters({"setting": setting, "imageType": {image_type: {}}}).setting


def responses(image_type, array, box=None, spacing=(1, 1, 1), dimensions=3, wanted=None, **setting):
    """Each image by its name. The array is 3D, and it, the box and the spacing are in (z, y, x) order."""
    chosen, checked = FILTERS[ImageType[image_type]], setting_of(image_type, **setting)
    names = frozenset(wanted or chosen.names(checked, dimensions))
    axes = tuple(range(3 - dimensions, 3))
    view = View(array, box or whole_box(array.shape), spacing, axes, checked.force2Ddimension, names)
    return dict(chosen.apply(view, checked))
