"""Simulated feature tables with known site effects."""

import numpy as np
import pandas as pd

AGE_SLOPE = 0.05


def simulate(sizes, features=30, seed=0):
    """Cases with their site, age and outcome; the features as measured; and the same without any site effect."""
    random = np.random.default_rng(seed)
    sites = np.repeat(list(sizes), list(sizes.values()))
    codes = pd.factorize(sites)[0]
    cases = pd.DataFrame(
        {
            "patient": [f"{number:04}" for number in range(len(sites))],
            "site": sites,
            "age": random.normal(50 + 8 * codes, 10),  # Older at later sites, so that age could pass for site.
            "outcome": random.choice(["ill", "well"], len(sites)),
        }
    )
    signal = 10 + AGE_SLOPE * cases[["age"]].to_numpy()
    noise = random.normal(size=(len(sites), features))
    shifts, scales = random.normal(0, 2, (len(sizes), features)), random.uniform(0.5, 2, (len(sizes), features))
    names = [f"f{number}" for number in range(features)]
    measured = signal + shifts[codes] + scales[codes] * noise
    return cases, pd.DataFrame(measured, columns=names), pd.DataFrame(signal + noise, columns=names)
