"""The page of one case: its contour, its prediction, the reasons for it, and its place among the training patients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from robustrad.model.evaluation.shapley import Shares
from robustrad.model.file import Model
from robustrad.model.population import feature_quantiles, share_below
from robustrad.report.model.presenter import interval, plain_name
from robustrad.report.pictures.outlook import Outlook, Span, outlook_of, percent, standing
from robustrad.report.pictures.pages import private_page
from robustrad.report.pictures.sheet import about_picture
from robustrad.settings.glossary import describe
from robustrad.stats.suspects import rank, rounded
from robustrad.tables.measurements import CLINICAL

SHOWN_FEATURES = 10
_LISTED_IN_ALL, _FEWEST_LISTED = 200_000, 50
"""Pages list every feature, unless so many cases would fill the memory with them."""
_METRICS = {"auc": "an AUC", "c_index": "a C-index", "r2": "an R²"}
_COPIES = {"contour": "slightly different contours", "rotation": "rotations of the lesion"}
_METHODS = {
    "linear": "The model is linear, so these parts are exact.",
    "enumerated": "The parts are exact Shapley values, which share out what features do together.",
    "sampled": "The parts are Shapley values, which share out what features do together. "
    "They are estimated from {orders:,} random orders of the features.",
}


@dataclass(frozen=True)
class Patient:
    name: str
    row: int
    pictures: Sequence[tuple[str, Mapping[str, Any]]]
    """For each of its scans and regions, the name and the picture."""
    warnings: Sequence[str]
    note: str


@dataclass(frozen=True)
class PatientPages:
    """The pages of one model. ``doubts`` hold for every case."""

    model: Model
    doubts: Sequence[str]
    cases: int

    def failed(self, patient: Patient) -> bytes:
        return self._page(patient, outlook=None)

    def predicted(
        self, patient: Patient, values: np.ndarray, outputs: np.ndarray, spans: Mapping[str, Span], shares: Shares
    ) -> tuple[bytes, str]:
        """The page and its headline. ``values`` are the needed features, and ``spans`` go by the kind of copy."""
        link, population = self.model.pipeline.decision.link, self.model.population
        span = None
        if spans:
            span = np.min([low for low, _ in spans.values()], 0), np.max([high for _, high in spans.values()], 0)
        outlook = outlook_of(link, outputs, span, self.model.description)
        at, quantiles = outlook.subject, feature_quantiles(self.model.pipeline, population)
        lacks = outlook.lacks + ["the spread of its training patients' predictions"] * (population is None)
        lacks += ["the percentiles of its features"] * (quantiles is None and population is None)
        page = self._page(
            patient,
            outlook=outlook,
            ranges=[
                f"Over {_COPIES[kind]}, the {outlook.quantity} is {_from_to(outlook, low[at], high[at])}."
                for kind, (low, high) in spans.items()
            ],
            standing=population and standing(link, outlook, outputs[at], population),
            lacks=lacks,
            percent=percent,
            method=_METHODS[shares.method].format(orders=shares.orders),
            has_percentiles=quantiles is not None,
            **self._parts(outlook, values, shares.values[:, min(at, shares.values.shape[1] - 1)], quantiles),
        )
        return page, outlook.headline

    def _page(self, patient: Patient, **content: Any) -> bytes:
        pictures = [
            {"name": name, "views": picture["views"], "about": about_picture(picture), "flaws": _flaws(picture)}
            for name, picture in patient.pictures
        ]
        return private_page(
            "patient.html",
            title=patient.name,
            patient=patient,
            pictures=pictures,
            doubts=[*map(self._in_plain_names, patient.warnings), *self.doubts],
            about_model=self._about_model,
            **content,
        )

    def _in_plain_names(self, warning: str) -> str:
        names = {column: f"“{plain}”" for column, plain, _ in self._features if plain != column}
        return " ".join(names.get(word, word) for word in warning.split(" "))

    def _parts(
        self, outlook: Outlook, values: np.ndarray, parts: np.ndarray, quantiles: np.ndarray | None
    ) -> dict[str, Any]:
        order = np.argsort(-np.abs(parts), kind="stable")
        rest = float(parts[order[SHOWN_FEATURES:]].sum())
        longest = max(np.abs(parts).max(initial=0), abs(rest)) or 1

        def bar(part: float) -> dict[str, Any]:
            return {"effect": outlook.effect(part), "length": round(50 * part / longest, 1)}

        def row(at: int) -> dict[str, Any]:
            column, plain, unit = self._features[at]
            value, share = f"{rounded(values[at])} {unit}", None
            if np.isnan(values[at]):
                value = "missing"
            elif column.startswith(CLINICAL) and "=" in column:
                value = "yes" if values[at] else "no"
            elif quantiles is not None:
                share = _percentile(values[at], quantiles[at])
            return {"column": column, "plain": plain, "value": value, "share": share} | bar(parts[at])

        rows = [*map(row, order[: max(_LISTED_IN_ALL // self.cases, _FEWEST_LISTED)].tolist())]
        return {
            "strongest": rows[:SHOWN_FEATURES],
            "weaker": rows[SHOWN_FEATURES:],
            "rest": bar(rest) | {"count": len(parts) - SHOWN_FEATURES},
            "total": outlook.effect(parts.sum()),
        }

    @cached_property
    def _features(self) -> list[tuple[str, str, str]]:
        """Each needed column, its plain name, and its unit if that is a length's."""
        columns = self.model.pipeline.needed.tolist()
        units = (found.unit if (found := describe(column)) else "" for column in columns)
        return [
            (name, plain_name(name), unit * unit.startswith("mm")) for name, unit in zip(columns, units, strict=True)
        ]

    @cached_property
    def _about_model(self) -> str:
        known = self.model.description
        learnt = [f"The model learnt from {known['patients']:,} patients."] if "patients" in known else []
        validated = [
            f"In validation it had {words} of {interval(known[name])}."
            for name, words in _METRICS.items()
            if name in known and known[name]["value"] is not None and np.isfinite(known[name]["value"])
        ]
        return " ".join(learnt + validated)


def index_page(cases: Sequence[tuple[Patient, str, str]]) -> bytes:
    """A link to each case's page, from the case, the page's file name and its headline."""
    return private_page("patients.html", title="Predictions", cases=cases)


def _percentile(value: float, quantiles: np.ndarray) -> str:
    if not quantiles[0] <= value <= quantiles[-1]:
        return "above all" if value > quantiles[-1] else "below all"
    return f"{100 * share_below(value, quantiles, np.linspace(0, 1, len(quantiles))):.0f}"


def _from_to(outlook: Outlook, low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(map(outlook.form, (low, high))))


def _flaws(picture: Mapping[str, Any]) -> list[str]:
    return rank({name: np.array([value]) for name, value in picture["facts"].items()}, 1)[0].reasons
