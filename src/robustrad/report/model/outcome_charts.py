"""The main figures of survival and of an amount, as the plain charts that Slicer can draw."""

import numpy as np

from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.outcomes.survival import GROUPS
from robustrad.report.blocks import Chart, Series
from robustrad.stats.survival import KaplanMeier


def risk_groups(patients: Predictions, time_title: str) -> Chart:
    series = []
    for group in np.unique(patients.predicted):
        time, event = patients.truth[patients.predicted == group].T
        curve = KaplanMeier.of(time, event)
        corners = np.r_[0, np.repeat(curve.times, 2), time.max()], np.repeat(np.r_[1, curve.survival(curve.times)], 2)
        series.append(Series.of(f"{GROUPS[group]} risk", *corners))
    return Chart("Kaplan-Meier curves", time_title, "Share without the event", series, lines=True)


def observed_against_predicted(predictions: Predictions) -> Chart:
    first = predictions.take(np.unique(predictions.case, return_index=True)[1])
    points = Series.of("cases", first.outputs[:, 0], first.truth)
    return Chart("Observed against predicted", "Predicted", "Observed", [points])
