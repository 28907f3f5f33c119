"""Principal components of a table with gaps."""

import numpy as np


def centred(values: np.ndarray) -> np.ndarray:
    """Each column less its mean, with gaps at that mean."""
    present = np.isfinite(values)
    mean = values.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1)
    return np.where(present, values - mean, 0)


def spectrum(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """The eigenvalues of centred values' cross products, largest first, their vectors, and whether the table is wide.

    The smaller product is decomposed, so the vectors of a wide table have an entry for each row, not each column.
    """
    wide = len(values) < values.shape[1]
    variances, vectors = np.linalg.eigh(values @ values.T if wide else values.T @ values)
    return np.maximum(variances[::-1], 0), vectors[:, ::-1], wide


def principal_components(values: np.ndarray, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The scores of centred values, and each component's share of the variance. There are always at least two.

    With ``most``, only the first components get scores.
    """
    variances, vectors, wide = spectrum(values)
    scores = (vectors * np.sqrt(variances))[:, :most] if wide else values @ np.ascontiguousarray(vectors[:, :most])
    scores *= np.where(scores.max(axis=0) < -scores.min(axis=0), -1, 1)
    lacking = max(0, 2 - len(variances))
    return np.pad(scores, [(0, 0), (0, lacking)]), np.pad(variances / (variances.sum() or 1), (0, lacking))
