"""Elastic-net regression along a path of penalties, by Newton steps on a working set of features."""

from collections.abc import Iterable, Iterator

import numpy as np

from robustrad.kernel import exact_kernel
from robustrad.model.outcomes.losses import Loss

_MOST_STEPS = 200
_MOST_SWEEPS = 2000


def elastic_net_path(
    x: np.ndarray,
    loss: Loss,
    weights: np.ndarray,
    penalties: Iterable[tuple[float, float]],
    *,
    tolerance: float = 2e-4,
) -> Iterator[tuple[np.ndarray, float]]:
    """Coefficients and intercept for each ``(l1, l2)``, every fit starting from the one before.

    They minimise the weighted mean loss + l1 |b| + l2 b² / 2, until no gradient is off by more than ``tolerance``
    times the loss's scale.
    """
    features = np.ascontiguousarray(x.T)
    weights, tolerance = weights / weights.sum(), tolerance * loss.scale
    coefficients, intercept, linear = np.zeros(len(features)), 0.0, np.zeros(len(x))
    residual, curvature, gradient = _derivatives(features, loss, weights, linear)
    for l1, l2 in penalties:
        for _ in range(_MOST_STEPS):
            excess, largest = _excess(gradient, coefficients, residual, float(l1), float(l2))
            if largest < tolerance:
                break
            working = _working_set(coefficients != 0, excess)
            rows = features[working]
            step, shift = _newton_step(rows, coefficients[working], residual, curvature, l1, l2, tolerance)
            change = step @ rows + shift
            length = min(1.0, loss.longest_step / max(np.abs(change).max(), 1.0))
            coefficients[working] += length * step
            intercept += length * shift
            linear = linear + length * change
            residual, curvature, gradient = _derivatives(features, loss, weights, linear)
        yield coefficients.copy(), intercept if loss.has_intercept else 0.0


def _derivatives(
    features: np.ndarray, loss: Loss, weights: np.ndarray, linear: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each case's weighted residual and curvature, and each feature's gradient before any penalty."""
    residual, curvature = loss.derivatives(linear)
    residual = weights * residual
    return residual, weights * np.maximum(curvature, 1e-4 * loss.scale**2), features @ residual


@exact_kernel
def _excess(
    gradient: np.ndarray, coefficients: np.ndarray, residual: np.ndarray, l1: float, l2: float
) -> tuple[np.ndarray, float]:
    """How far each gradient is from what the penalty allows, and the largest distance, the intercept's included."""
    excess, largest = gradient.copy(), abs(residual.sum())
    for j in range(len(gradient)):
        pull = gradient[j] - l2 * coefficients[j]
        excess[j] = abs(pull - l1 * np.sign(coefficients[j])) if coefficients[j] != 0 else abs(pull) - l1
        largest = max(largest, excess[j])
    return excess, largest


def _working_set(used: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The features in use and the keenest of the others: correlated features all ask to enter, but few stay."""
    (kept,), (waiting,) = used.nonzero(), (~used & (excess > 0)).nonzero()
    keenest = waiting[(-excess[waiting]).argsort(kind="stable")[: max(32, len(kept) // 2)]]
    return np.concatenate([kept, keenest])


def _newton_step(
    features: np.ndarray,
    start: np.ndarray,
    residual: np.ndarray,
    curvature: np.ndarray,
    l1: float,
    l2: float,
    tolerance: float,
) -> tuple[np.ndarray, float]:
    centre = features @ curvature / curvature.sum()
    centred = features - centre[:, None]
    gradient = centred @ residual
    centred *= np.sqrt(curvature)
    step = _descend(centred @ centred.T, gradient, start.copy(), float(l1), float(l2), tolerance / 8) - start
    return step, residual.sum() / curvature.sum() - centre @ step


@exact_kernel
def _descend(
    hessian: np.ndarray, gradient: np.ndarray, coefficients: np.ndarray, l1: float, l2: float, tolerance: float
) -> np.ndarray:
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for j in range(len(coefficients)):
            row = hessian[j]
            pull = gradient[j] + row[j] * coefficients[j]
            target = np.sign(pull) * (abs(pull) - l1) / (row[j] + l2) if abs(pull) > l1 else 0.0
            change = target - coefficients[j]
            if change != 0.0:
                coefficients[j] = target
                largest = max(largest, abs(change) * (row[j] + l2))
                for k in range(len(coefficients)):
                    gradient[k] -= change * row[k]
        if largest < tolerance:
            break
    return coefficients
