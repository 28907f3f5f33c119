"""Survival statistics by statsmodels, scikit-survival and lifelines. It runs in their environment, on JSON."""

import json
import sys

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import logrank_test
from sksurv import metrics
from sksurv.linear_model.coxph import BreslowEstimator
from sksurv.util import Surv
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import survdiff

given = {name: np.array(values) for name, values in json.load(sys.stdin).items()}
x, time, event, risk, horizons = (given[name] for name in ("x", "time", "event", "risk", "horizons"))
y, high = Surv.from_arrays(event > 0, time), risk > 0
cox = PHReg(time, x, event, ties="efron")
groups = pd.DataFrame({"time": time, "event": event, "high": high * 1, "site": given["site"]})
by_group = CoxPHFitter().fit(groups, "time", "event", strata="site", fit_options={"precision": 1e-12, "r_precision": 0})
alone = [PHReg(time, column[:, None], event, ties="efron") for column in x.T]
found = {
    "coefficients": cox.fit(tol=1e-12).params,
    "log_likelihood": cox.loglike(np.full(x.shape[1], 0.3)),
    "score_tests": [(model.score(np.zeros(1))[0] ** 2 / -model.hessian(np.zeros(1))[0, 0]) for model in alone],
    "baseline": BreslowEstimator().fit(risk, event > 0, time).baseline_survival_(horizons),
    "harrell": metrics.concordance_index_censored(event > 0, time, risk)[0],
    "uno": metrics.concordance_index_ipcw(y, y, risk, tau=horizons[-1])[0],
    "auc": metrics.cumulative_dynamic_auc(y, y, risk, horizons)[0],
    "brier": metrics.brier_score(y, y, given["survival"], horizons)[1],
    "kaplan_meier": KaplanMeierFitter().fit(time, event).predict(horizons).to_numpy(),
    "log_rank_p": logrank_test(time[high], time[~high], event[high], event[~high]).p_value,
    "stratified_log_rank": survdiff(time, event, high, strata=given["site"])[0],
    "hazard_ratio": by_group.summary[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]].iloc[0],
}
json.dump({name: np.asarray(values).tolist() for name, values in found.items()}, sys.stdout)
