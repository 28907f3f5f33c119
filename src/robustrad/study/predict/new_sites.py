"""What is done about sites that a model has not seen, and how that is put to the user."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from robustrad.errors import InputError
from robustrad.model.adaptation import adapted
from robustrad.model.file import Model
from robustrad.settings.harmonization import FEWEST_CASES
from robustrad.study.predict.new_cases import NewCases
from robustrad.wording import listing


def check_new_sites(model: Model, new_sites: str) -> None:
    if new_sites not in ("leave", "adapt"):
        raise InputError(f"New sites cannot be treated as '{new_sites}'. Choose 'leave' or 'adapt'.")
    if new_sites == "adapt" and not model.pipeline.preparation.combats:
        raise InputError(
            "This model has no ComBat fit to bring a new site into line with. Train it on a table that names the "
            "sites, with --new-sites adapt; or leave that option out here."
        )


def with_new_sites(model: Model, new: NewCases) -> tuple[Model, dict[str, int]]:
    """The model adapted from all the cases that it can predict, and the adapted sites with their numbers of cases."""
    rows = np.flatnonzero(new.usable)
    if not len(rows):
        return model, {}
    pipeline, sites = adapted(model.pipeline, new.measured.take(rows[new.cases[rows].argsort()]))
    return replace(model, pipeline=pipeline), sites


def about_adapting(sites: Mapping[str, int]) -> str:
    if not sites:
        return f"No site was adapted: that needs a site column with {FEWEST_CASES} or more cases of a new site."
    return (
        "ComBat was adapted to new sites from their own cases, without their outcomes: "
        f"{listing(f'{site} ({count} cases)' for site, count in sites.items())}. That is sound only if their mix of "
        "patients is like the training cohort's, and each prediction now depends on its site's other cases."
    )
