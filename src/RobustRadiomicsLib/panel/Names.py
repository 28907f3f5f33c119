"""The words that the panels use for the core's keys."""

import re
from collections.abc import Iterable
from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate

from robustrad.settings.schema import Option

_SPLINE_ORDERS = (1.1, 1.3, 1.5, 2.2, 2.4, 2.6, 2.8, 3.1, 3.3, 3.5, 3.7, 3.9, 4.4, 5.5, 6.8)
WAVELETS = {
    f"{prefix}{order}": f"{family} ({prefix}{order})"
    for prefix, family, orders in (
        ("haar", _("Haar"), [""]),
        ("coif", _("Coiflet"), range(1, 18)),
        ("db", _("Daubechies"), range(1, 39)),
        ("sym", _("Symlet"), range(2, 21)),
        ("bior", _("Biorthogonal"), _SPLINE_ORDERS),
        ("rbio", _("Reverse biorthogonal"), _SPLINE_ORDERS),
        ("dmey", _("Discrete Meyer"), [""]),
    )
    for order in orders
}
"""Those of PyWavelets, which only the worker can import."""
# By the last part of a setting's key, with "" for all settings. Any other choice is spelt out as it stands.
_CHOICES: dict[str, dict[Any, str]] = {
    "": {
        True: _("Yes"),
        False: _("No"),
        "LoG": _("LoG"),
        "ibsi": _("IBSI"),
        "pyradiomics": _("PyRadiomics"),
        "combat": _("ComBat"),
        "anova": _("ANOVA"),
        "mann-whitney": _("Mann-Whitney"),
        "kruskal-wallis": _("Kruskal-Wallis"),
        "harmonization": _("Harmonisation"),
        "max": _("Maximum"),
        "z-score": _("Z-score"),
        "cross-validation": _("Cross-validation"),
        "held-out": _("Held-out patients"),
        "leave": _("Leave as they are"),
    },
    "outcome_type": {"classes": _("Classes"), "survival": _("Survival"), "continuous": _("An amount")},
    "preset": {
        "default": _("Standard"),
        "endometriosis": _("Endometriosis (Leguy et al.)"),
        "patch-texture": _("Patch textures (Lian et al.)"),
        "perturbation": _("Perturbation (Lo Iacono et al.)"),
        "rotation": _("Rotation (Wong et al.)"),
    },
    "suv": {
        "bw": _("SUV by body weight"),
        "lbm": _("SUV by lean body mass"),
        "bsa": _("SUV by body surface area"),
        "none": _("As stored"),
    },
    "imageType": {"LBP2D": _("LBP 2D"), "LBP3D": _("LBP 3D")},
    "featureClass": {
        "firstorder": _("First order"),
        "shape2D": _("Shape in 2D"),
        "pet": _("PET uptake"),
        "ivh": _("IVH"),
        "local": _("Local peaks"),
    },
    "wavelet": WAVELETS,
    "interpolator": {"sitkBSpline": _("B-spline")},
    "force2Ddimension": {0: _("Across axis z"), 1: _("Across axis y"), 2: _("Across axis x")},
    "resegmentMode": {"absolute": _("Intensities"), "relative": _("Shares of the maximum"), "sigma": _("Deviations")},
    "lbp2DMethod": {"ror": _("Rotation invariant"), "var": _("Variance")},
    "perturbations": {"contour": _("Redrawing"), "shift": _("Sub-voxel shift")},
    "measure": {"original": _("Unfiltered ones"), "firstorder": _("First-order ones"), "share": _("Only its share")},
    "icc": {"one-way": _("One-way")},
    "robustness_filters": {"retest": _("Repeat scans")},
    "grid": {"full-breast": _("Full, for breast")},
    "feature_sets": {
        "original+wavelet": _("Original and wavelet"),
        "original+log": _("Original and LoG"),
        "non-wavelet": _("All but wavelet"),
    },
    "resamplers": {"ros": _("Random copies"), "smote": _("SMOTE"), "adasyn": _("ADASYN")},
    "selectors": {
        "lasso": _("LASSO"),
        "lasso+boruta": _("LASSO and Boruta"),
        "pca": _("PCA"),
        "sslasso": _("ssLASSO"),
        "sspca": _("ssPCA"),
        "inf-fs": _("Inf-FS"),
        "ec-fs": _("EC-FS"),
        "relieff": _("ReliefF"),
        "mrmr": _("mRMR"),
    },
    "classifiers": {"linear-svm": _("Linear SVM"), "rbf-svm": _("Radial SVM"), "knn": _("Nearest neighbours")},
    "threshold": {"half": _("One half"), "youden": _("Youden's index")},
}
_MATRIX = re.compile(r"n?g[lt][a-z]*m")
# A command that is quoted whole stays as it is.
_KEY = re.compile(r"robustrad [^'.]*|--([a-z][a-z-]+)|(?<=setting )'(?:\w+\.)*(\w+)'")


def choiceName(key: str, choice: Any) -> str:
    for names in (_CHOICES.get(key.rpartition(".")[2], {}), _CHOICES[""] if isinstance(choice, str | bool) else {}):
        if choice in names:
            return names[choice]
    text = str(choice).removeprefix("sitk")
    words = re.sub(r"[-_]|(?<=[a-z])(?=[A-Z])", " ", text).capitalize()
    words = re.sub(r"(?<=\d)d\b", "D", words)
    return translate("robustrad", text.upper() if _MATRIX.fullmatch(text) else words)


def inPanelWords(text: str, fields: Iterable[Option]) -> str:
    """A message of the core, with the title of a control wherever it names that control's option or key."""
    titles = {field.key: f"'{field.title}'" for field in fields}
    byName = {key.rpartition(".")[2]: title for key, title in titles.items()}

    def titleOf(found: re.Match[str]) -> str:
        option = (found[1] or "").replace("-", "_")
        # --label is the study's own, and not the parameter file's setting of that name.
        return titles.get(option) or byName.get(option or found[2], found[0])

    return _KEY.sub(titleOf, text)
