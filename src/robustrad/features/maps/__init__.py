"""Feature maps: the features of a window around each voxel of a region."""

from robustrad.features.maps.mapper import Mapper, has_map, mapped_names, voxel_values

__all__ = ["Mapper", "has_map", "mapped_names", "voxel_values"]
