"""What rings add to the extraction of one lesion in a whole-body scan that is already in memory."""

from collections.abc import Iterator

import numpy as np
from harness import best_seconds, print_table

from robustrad.features.extractor import Extractor
from robustrad.features.rings import RingExtractor, Surroundings
from robustrad.settings.parameters import parse_parameters
from robustrad.settings.rings import Ring
from robustrad.volume import Volume


def measurements() -> Iterator[tuple[str, ...]]:
    shape, spacing = (600, 512, 512), (0.98, 0.98, 2.0)
    slices = np.random.default_rng(0).integers(-200, 200, (50, 512, 512), np.int16)
    image = Volume(np.tile(slices, (12, 1, 1)), spacing, (0.0, 0.0, 0.0), tuple(np.eye(3).ravel()))
    z, y, x = np.ogrid[-10:11, -21:22, -21:22]
    mask = np.zeros(shape, bool)
    mask[290:311, 200:243, 200:243] = (2 * z) ** 2 + (0.98 * y) ** 2 + (0.98 * x) ** 2 <= 20**2
    for name, setting in ("The scan's own", {}), ("1 mm", {"resampledPixelSpacing": [1, 1, 1]}):
        plain = Extractor(parse_parameters({"setting": setting}))
        rings = [RingExtractor(plain, Ring(*ends), Surroundings(image)) for ends in ((0, 5), (-2, 0))]
        times = (best_seconds(lambda each=each: each.extract(image, mask), 3) for each in (plain, *rings))
        yield name, *(f"{1000 * seconds:.0f} ms" for seconds in times)


if __name__ == "__main__":
    title = "107 features of a 40 mm lesion in a scan of 512 x 512 x 600 voxels"
    print_table(title, ["Grid", "Lesion", "Ring 0:5", "Ring -2:0"], measurements())
