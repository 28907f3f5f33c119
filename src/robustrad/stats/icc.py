"""Intraclass correlations of many features at once (McGraw and Wong 1996)."""

from dataclasses import dataclass

import numpy as np

from robustrad.kernel import exact_kernel
from robustrad.settings.robustness import FEWEST_CASES, IccForm

_TAIL = 0.975
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Anova:
    """Mean squares of a cases-by-raters table, one entry a feature. NaN marks a feature that has no ICC."""

    cases: np.ndarray
    raters: np.ndarray | int
    between_cases: np.ndarray
    between_raters: np.ndarray
    residual: np.ndarray
    residual_df: np.ndarray

    @property
    def icc(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            return (self.between_cases - self.residual) / (self.between_cases + self._error_term / self.cases)

    @property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The 95% confidence interval."""
        from scipy.special import fdtri

        n, k, rho = self.cases, self.raters, self.icc
        with np.errstate(all="ignore"):
            # Satterthwaite's degrees of freedom, which reduce to the residual's when raters are not counted.
            a = k * rho / (n * (1 - rho))
            raters, residual = a * self.between_raters, (1 + (n - 1) * a) * self.residual
            df = (raters + residual) ** 2 / (raters**2 / (k - 1) + residual**2 / self.residual_df)
            df = np.where(self.between_raters == self.residual, self.residual_df, df)
            low, high = (
                (self.between_cases - f * self.residual) / (self.between_cases + f * self._error_term / n)
                for f in (fdtri(n - 1, df, _TAIL), 1 / fdtri(df, n - 1, _TAIL))
            )
        return np.where(rho == 1, 1.0, low), np.where(rho == 1, 1.0, high)

    @property
    def _error_term(self) -> np.ndarray:
        return self.raters * self.between_raters + (self.raters * self.cases - self.raters - self.cases) * self.residual


def anova(
    ratings: np.ndarray, form: IccForm = "agreement", raters: list[int] | None = None, cases: np.ndarray | None = None
) -> Anova:
    """The ANOVA of ``ratings[rater, case, feature]``, or of the given raters and cases, which are not copied.

    A case with a missing value is left out for that feature alone.
    """
    ratings = np.ascontiguousarray(ratings, float)
    chosen = np.arange(len(ratings)) if raters is None else np.array(raters)
    rows = np.arange(ratings.shape[1])
    n, mean, of_cases, of_raters, residual = _sums_of_squares(ratings, chosen, rows if cases is None else rows[cases])
    k = len(chosen)
    n = _if_defined(n, of_cases + of_raters + residual, mean)
    df = (n - 1) * (k - 1)
    if form == "one-way":
        residual, df = residual + of_raters, n * (k - 1)
    error = residual / df
    return Anova(n, k, of_cases / (n - 1), of_raters / (k - 1) if form == "agreement" else error, error, df)


def repeats_anova(values: np.ndarray, case: np.ndarray) -> Anova:
    """The one-way ANOVA of ``values[row, feature]`` where cases, numbered from 0, have unequal numbers of rows."""
    present = np.isfinite(values)
    counts, sums = np.zeros((2, case.max() + 1, values.shape[1]))
    np.add.at(counts, case, present)
    np.add.at(sums, case, np.where(present, values, 0))
    with np.errstate(all="ignore"):
        rows, means = counts.sum(0), sums / counts
        mean = sums.sum(0) / rows
        between = np.nansum(counts * (means - mean) ** 2, axis=0)
        within = np.nansum((values - means[case]) ** 2, axis=0)
        n = _if_defined(np.count_nonzero(counts, axis=0), between + within, mean)
        error = within / (rows - n)
        return Anova(n, (rows - (counts**2).sum(0) / rows) / (n - 1), between / (n - 1), error, error, rows - n)


def _if_defined(cases: np.ndarray, sum_of_squares: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The number of cases, or NaN where they are too few or differ by rounding alone."""
    return np.where((cases >= FEWEST_CASES) & (sum_of_squares > cases * (_ROUNDING * mean) ** 2), cases, np.nan)


@exact_kernel
def _sums_of_squares(ratings: np.ndarray, raters: np.ndarray, cases: np.ndarray) -> np.ndarray:
    k, features = len(raters), ratings.shape[2]
    result = np.zeros((5, features))
    count, mean, of_cases, of_raters, residual = result[0], result[1], result[2], result[3], result[4]
    case_mean, rater_effect = np.empty(features), np.zeros((k, features))
    for sweep in range(2):  # means first, then squares about them, so that no precision is lost
        for case in cases:
            case_mean.fill(0.0)
            for rater in raters:
                row = ratings[rater, case]
                for f in range(features):
                    case_mean[f] += row[f] / k
            for j in range(k):
                row, effect = ratings[raters[j], case], rater_effect[j]
                if sweep == 0:
                    for f in range(features):
                        effect[f] += row[f] - case_mean[f] if np.isfinite(case_mean[f]) else 0.0
                else:
                    for f in range(features):
                        residual[f] += (row[f] - case_mean[f] - effect[f]) ** 2 if np.isfinite(case_mean[f]) else 0.0
            if sweep == 0:
                for f in range(features):
                    count[f] += 1.0 if np.isfinite(case_mean[f]) else 0.0
                    mean[f] += case_mean[f] if np.isfinite(case_mean[f]) else 0.0
            else:
                for f in range(features):
                    of_cases[f] += k * (case_mean[f] - mean[f]) ** 2 if np.isfinite(case_mean[f]) else 0.0
        if sweep == 0:
            for f in range(features):
                mean[f] /= count[f]
                for j in range(k):
                    rater_effect[j, f] /= count[f]
                    of_raters[f] += count[f] * rater_effect[j, f] ** 2
    return result
