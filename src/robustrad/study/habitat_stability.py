"""How much a cohort's habitats owe to the seed and to the contours."""

import numpy as np
import pandas as pd

from robustrad.features.habitats.centres import Habitats
from robustrad.features.habitats.stability import agreement, matched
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

    The habitats are learnt again after each change, and matched to these. ``same_voxels`` and ``dice`` compare the two
    sets on the unchanged voxels, and for seeds give the worst. The shares are the changed contours' by their own set.
    """
    seeds, voxels = seeds_from(jobs.seed), samples.pooled()
    variants, count = [name for name, _ in planned_variants(CONTOURS)][1:], habitats.settings.count
    again = [*list(enumerate(seeds))[1:], *((len(seeds) + copy, jobs.seed) for copy in range(len(variants)))]
    others, renumbered = zip(
        *(matched(habitats, samples.learn(seed, sample), *voxels) for sample, seed in again), strict=True
    )
    agreements = [agreement(habitats, other, *voxels) for other in others]
    sets = [habitats, *others[OTHER_SEEDS:]]
    measured = HabitatTables.measure(samples.cohort, jobs, workers, sets, [CONTOURS], [HABITAT_SHARE])
    lesions = [lesion.features for lesion in measured.by_lesion if not isinstance(lesion, Failure)]
    shares = np.array(
        [
            [[lesion[0, copy, 0, habitat].values[copy, 0] for habitat in range(count)] for lesion in lesions]
            for copy in range(len(sets))
        ]
    )
    shares = shares[:, np.lexsort(shares[0].T)]  # Row order must not reach the last digit.

    def rows(change: str, which: slice, **more: np.ndarray) -> pd.DataFrame:
        same, *dice = np.min(agreements[which], axis=0)
        whole = {"change": change, "same_voxels": same, "renumbered": any(renumbered[which])}
        return pd.DataFrame(whole | {"habitat": list(map(habitat_name, range(1, count + 1))), "dice": dice} | more)

    tables = [rows("seed", slice(OTHER_SEEDS))]
    for copy, variant in enumerate(variants, 1):
        change, icc = np.nanmean(np.abs(shares[copy] - shares[0]), axis=0), anova(shares, raters=[0, copy]).icc
        tables.append(
            rows(variant, slice(OTHER_SEEDS + copy - 1, OTHER_SEEDS + copy), share_change=change, share_icc=icc)
        )
    return pd.concat(tables, ignore_index=True)
