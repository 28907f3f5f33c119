"""Shape features, from the marching-cubes surface of a mask and from its voxels' spread."""

import math

from robustrad.features.outline import Outline, axis_lengths

_SERIES_TERMS = 20  # Where the IBSI ends the series for an ellipsoid's area.


def compute(outline: Outline, wanted: frozenset[str]) -> tuple[float, ...]:
    volume, area, voxels = outline.volume, outline.area, outline.voxels
    least, minor, major = axis_lengths(outline.covariance)
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    bulk = volume, voxels * outline.spacing.prod(), area, area / volume
    roundness = sphericity, 1 / sphericity, volume / math.sqrt(math.pi * area**3), sphericity**3
    widths = outline.extremes[0] if any("Diameter" in name for name in wanted) else [math.nan] * 4
    # The IBSI divides the covariance by n - 1.
    sample_axes = [length * math.sqrt(voxels / (voxels - 1)) for length in (major, minor, least)]
    depth, height, width = outline.mask.shape * outline.spacing
    enclosing = (
        (depth * height * width, 2 * (depth * height + height * width + width * depth)),
        _ellipsoid(*(length / 2 for length in sample_axes)),
        _hull(outline) if any("ConvexHull" in name for name in wanted) else (math.nan, math.nan),
    )
    densities = (ratio for whole, surface in enclosing for ratio in (volume / whole, area / surface))
    axes = major, minor, least, minor / major, least / major
    return *bulk, *roundness, *widths, *axes, 1 / sphericity - 1, *sample_axes, *densities


def _ellipsoid(a: float, b: float, c: float) -> tuple[float, float]:
    """The volume and the area of an ellipsoid with these semi-axes, longest first. A flat one has no volume."""
    alpha, beta = 1 - (b / a) ** 2, 1 - (c / a) ** 2  # The squared eccentricities.
    # Bonnet's recursion, with each Legendre polynomial already multiplied by its power of the eccentricities.
    term, before, series = 1.0, 0.0, 0.0
    for degree in range(_SERIES_TERMS + 1):
        series += term / (1 - 4 * degree**2)
        following = ((2 * degree + 1) * (alpha + beta) / 2 * term - degree * alpha * beta * before) / (degree + 1)
        term, before = following, term
    flat, thin = c < 1e-6 * a, b < 1e-6 * a
    return math.nan if flat else 4 / 3 * math.pi * a * b * c, math.nan if thin else 4 * math.pi * a * b * series


def _hull(outline: Outline) -> tuple[float, float]:
    from scipy.spatial import ConvexHull

    hull = ConvexHull(outline.extremes[1])
    return hull.volume, hull.area
