"""How much a cohort's habitats owe to the seed and to the contours."""

import numpy as np
import pandas as pd

from robustrad.features.habitats.centres import Habitats
from robustrad.features.habitats.stability import agreement
from robustrad.jobs.habitats import HabitatJobs
from robustrad.robustness.perturbation import planned_variants
from robustrad.runtime.tasks import Failure
from robustrad.runtime.workers import Workers
from robustrad.settings.habitats import HABITAT_SHARE, habitat_name
from robustrad.settings.robustness import PerturbationSettings
from robustrad.stats.icc import anova
from robustrad.study.habitat_tables import HabitatTables, Samples

OTHER_SEEDS = 5
CONTOURS = PerturbationSettings(perturbations=("erosion", "dilation", "contour"), draws=1)


def seeds_from(seed: int) -> range:
    """The study's seed, and the others that it is compared with."""
    return range(seed, seed + 1 + OTHER_SEEDS)


def stability_table(samples: Samples, habitats: Habitats, jobs: HabitatJobs, workers: Workers) -> pd.DataFrame:
    """A row for each change and habitat. ``samples`` are those of ``seeds_from`` and ``CONTOURS``.

    The habitats are learnt again after each change. ``same_voxels`` and ``dice`` compare the two sets on the unchanged
    voxels, and for seeds give the worst. The shares are those of the changed contours under their own habitats.
    """
    seeds, voxels = seeds_from(jobs.seed), samples.pooled()
    reseeded = [samples.learn(seed, sample) for sample, seed in enumerate(seeds) if sample]
    variants = [name for name, _ in planned_variants(CONTOURS)][1:]
    redrawn = [samples.learn(jobs.seed, len(seeds) + copy) for copy in range(len(variants))]
    sets, count = [habitats, *redrawn], habitats.settings.count
    measured = HabitatTables.measure(samples.cohort, jobs, workers, sets, [CONTOURS], [HABITAT_SHARE])
    lesions = [lesion.features for lesion in measured.by_lesion if not isinstance(lesion, Failure)]
    shares = np.array(
        [
            [[lesion[0, copy, 0, habitat].values[copy, 0] for habitat in range(count)] for lesion in lesions]
            for copy in range(len(sets))
        ]
    )
    shares = shares[:, np.lexsort(shares[0].T)]  # Row order must not reach the last digit.

    def rows(change: str, found: np.ndarray, **more: np.ndarray) -> pd.DataFrame:
        names = [habitat_name(number + 1) for number in range(count)]
        return pd.DataFrame({"change": change, "same_voxels": found[0], "habitat": names, "dice": found[1:]} | more)

    tables = [rows("seed", np.min([agreement(habitats, other, *voxels) for other in reseeded], axis=0))]
    for copy, (variant, other) in enumerate(zip(variants, redrawn, strict=True), 1):
        change = np.nanmean(np.abs(shares[copy] - shares[0]), axis=0)
        icc = anova(shares, raters=[0, copy]).icc
        tables.append(rows(variant, agreement(habitats, other, *voxels), share_change=change, share_icc=icc))
    return pd.concat(tables, ignore_index=True)
