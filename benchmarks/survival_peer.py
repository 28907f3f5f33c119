"""The same nested validation with scikit-survival's Coxnet. It runs in that package's environment.

Each inner fold fits one path for each L1 ratio, which is far faster than a grid search over single penalties.
Prints the mean C and the seconds.
"""

import sys
import time
import warnings
from contextlib import suppress

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

RATIOS, OCTAVES = (0.9, 0.1), np.arange(1.5, -3.1, -0.5)
given = np.load(sys.argv[1])
x, y = given["x"], Surv.from_arrays(given["event"] > 0, given["time"])


def scores(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The test cases' C for each ratio and penalty, or one half where the solver gave up."""
    scaling = make_pipeline(QuantileTransformer(n_quantiles=33, output_distribution="normal"), StandardScaler())
    fitted, tested = scaling.fit_transform(x[train]), scaling.transform(x[test])
    found = np.full((len(RATIOS), len(OCTAVES)), 0.5)
    for row, ratio in zip(found, RATIOS, strict=True):
        alphas = np.sqrt(y["event"][train].sum()) / len(train) * 2**OCTAVES / ratio
        with suppress(ArithmeticError):
            model = CoxnetSurvivalAnalysis(alphas=alphas, l1_ratio=ratio).fit(fitted, y[train])
            for place, risk in enumerate((tested @ model.coef_).T):
                row[place] = concordance_index_censored(y["event"][test], y["time"][test], risk)[0]
    return found


warnings.simplefilter("ignore")
start, results = time.perf_counter(), []
for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=0).split(x, y["event"]):
    inner = [scores(train[a], train[b]) for a, b in StratifiedKFold(5).split(train, y["event"][train])]
    results.append(scores(train, test).flat[np.mean(inner, axis=0).argmax()])
print(np.mean(results), time.perf_counter() - start)
