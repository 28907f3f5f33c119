"""Random streams that depend on what they are for, and never on the order of the work."""

from hashlib import blake2b

import numpy as np


def generator(seed: int, *key: str | float) -> np.random.Generator:
    """The stream for one seed and key, such as ``generator(seed, case, "erosion")``."""
    digest = blake2b("\0".join(map(str, (seed, *key))).encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))
