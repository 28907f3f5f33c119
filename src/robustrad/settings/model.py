"""Settings of the model and its validation."""

from dataclasses import dataclass
from typing import Literal, get_args

from robustrad.errors import InputError
from robustrad.settings.fields import Settings, setting
from robustrad.settings.schema import pairs_of, split_pair
from robustrad.wording import name_key

FeatureSet = Literal[
    "all",
    "original",
    "original+wavelet",
    "original+log",
    "wavelet",
    "non-wavelet",
    "averaged-wavelet",
    "pooled-wavelet",
    "simoncelli",
    "patch",
    "conventional",
]
Selector = Literal[
    "none",
    "mann-whitney",
    "anova",
    "univariate",
    "lasso",
    "elastic-net",
    "boruta",
    "lasso+boruta",
    "pca",
    "sslasso",
    "sspca",
    "inf-fs",
    "ec-fs",
    "relieff",
    "fisher",
    "mutual-information",
    "mrmr",
]
Classifier = Literal["logistic", "cox", "linear", "linear-svm", "rbf-svm", "random-forest", "gradient-boosting", "knn"]
Resampler = Literal["none", "ros", "smote", "adasyn", "perturbation"]
Kind = Literal["classes", "survival", "continuous"]
EVERY_KIND = frozenset(get_args(Kind))
_REGRESSIONS: dict[Kind, Classifier] = {"classes": "logistic", "survival": "cox", "continuous": "linear"}
MOST_HORIZONS = 10
Amount = Literal["balance", "augment"]
Stage = Literal["dictionary", "robustness", "screening", "selection", "inner-folds"]
_LINEAR_LEARNERS = ("logistic", "linear-svm", "cox", "linear")


@dataclass(frozen=True)
class ColumnSettings(Settings):
    """The columns of a table that every step reads alike."""

    outcome: str = setting(
        "outcome", "Outcome column", "The column with each case's class or amount.", basic=True, kind="column"
    )
    outcome_type: Kind | None = setting(
        None,
        "Kind of outcome",
        "Continuous predicts an amount. Left empty: survival if a time and an event are named, else classes.",
    )
    time: tuple[str, ...] = setting(
        (),
        "Time column",
        "For survival: the time to the event or to the last follow-up. Or two columns of dates, start and end.",
        basic=True,
        kind="column",
    )
    event: str | None = setting(
        None,
        "Event column",
        "For survival: whether the event happened, as 1/0, yes/no or dead/alive.",
        basic=True,
        kind="column",
    )
    batch: str | None = setting(
        None,
        "Site column",
        "The scanner or site of each case. Left empty: 'site', if there is one.",
        basic=True,
        kind="column",
    )
    patient_column: str | None = setting(
        None,
        "Patient column",
        "The column that says whose each row is, such as MRN. Left empty: 'patient', else 'case', else 'ID'.",
        kind="column",
    )
    features: tuple[str, ...] = setting(
        (),
        "Feature columns",
        "Names or patterns, such as Shape_*,GLCM_*. Only needed for another tool's table that holds clinical data too.",
        kind="patterns",
    )
    ignore: tuple[str, ...] = setting((), "Columns to ignore", "Columns that are not features.", kind="column")

    def __post_init__(self) -> None:
        if self.kind == "survival" and not (self.time and self.event):
            raise InputError("Survival needs both --time, the column of follow-up times, and --event.")
        if self.kind != "survival" and (self.time or self.event):
            raise InputError(f"--time and --event are for survival. Leave them out, or --outcome-type {self.kind}.")
        if self.kind == "survival" and self.outcome.casefold() not in ("outcome", str(self.event).casefold()):
            raise InputError(f"A survival model predicts --time and --event, and not '{self.outcome}' as well.")
        if len(self.time) > 2 or len(set(map(str.casefold, self.outcome_columns))) < len(self.outcome_columns):
            raise InputError("--time takes one column of times, or two of dates, and --event takes another column.")

    @property
    def kind(self) -> Kind:
        return self.outcome_type or ("survival" if self.time or self.event else "classes")

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        """What a model predicts. None of it may be a feature."""
        return (*self.time, str(self.event)) if self.kind == "survival" else (self.outcome,)

    @property
    def class_column(self) -> str | None:
        """The column whose classes are counted by site: for survival the event, and none for an amount."""
        return {"classes": self.outcome, "survival": self.event}.get(self.kind)


@dataclass(frozen=True)
class ModelSettings(ColumnSettings):
    """Where a setting is a list, every combination is tried and the best is chosen inside each training fold."""

    positive: str | None = setting(
        None,
        "Positive class",
        "Which of two classes sensitivity refers to. Left empty: the one that plainly is (1, yes, malignant, HPV+). "
        "If neither is, each class's rate is given under its own name. For survival, the value that is an event.",
        kind="class",
    )
    class_names: tuple[str, ...] = setting(
        (),
        "Class names",
        "What the report, the model and its predictions call the outcome's values, such as 0=benign,1=malignant.",
    )
    horizons: tuple[float, ...] = setting(
        (),
        "Horizons",
        "For survival: the times at which it is predicted, in the unit of the time column, or in days for dates. "
        "Left empty: the quartiles of the event times.",
    )
    keep_volume: bool = setting(
        True,
        "Keep the volume",
        "For survival: the volume joins the clinical columns in a lightly penalised model, to which the features add.",
    )
    clinical: tuple[str, ...] = setting(
        (),
        "Clinical columns",
        "Columns such as age that join the features, and form a baseline.",
        basic=True,
        kind="column",
    )

    feature_sets: tuple[FeatureSet, ...] = setting(("all",), "Feature sets", "The groups of features to compare.")
    each_sequence: bool = setting(
        False, "Each sequence alone too", "Compare every sequence or region alone with all of them together."
    )
    robustness_filters: tuple[Literal["perturbation", "rotation", "readers", "retest"], ...] = setting(
        ("perturbation", "readers", "retest"),
        "Keep features that pass",
        "The tests that a feature must pass on the training cases, where the study has their measurements. "
        "Readers compares the contours of one scan, and retest the scans of one case.",
    )
    reproducible_above: float | None = setting(
        None,
        "Reproducible above",
        "The ICC to exceed between readers and between repeat scans. Left empty: the perturbation study's, or 0.75.",
        ge=0,
        lt=1,
    )
    harmonization: tuple[Literal["combat", "none"], ...] = setting(
        ("combat",), "Harmonisation", "ComBat removes differences between sites, where the table names them."
    )
    scaling: Literal["rank", "z-score"] = setting(
        "rank", "Scaling", "Rank gives each feature a normal distribution, so that no outlier can dominate a model."
    )
    resamplers: tuple[Resampler, ...] = setting(
        ("none",),
        "Resampling",
        "How rows are added to a training fold: random copies (ros), interpolation (smote, adasyn), or features "
        "from perturbed contours.",
    )
    amounts: tuple[Amount, ...] = setting(
        ("balance",), "Amount of resampling", "Balance evens out the classes. Augment makes each class fourfold."
    )
    resample_for_selection_only: bool = setting(
        False, "Resample for selection only", "The classifier sees none of the added rows."
    )
    redundancy: tuple[float, ...] = setting(
        (),
        "Redundancy limits",
        "Of two features whose Spearman correlation exceeds this, such as 0.95, one is dropped.",
    )
    screen: Literal["none", "anova", "mann-whitney", "univariate"] = setting(
        "none", "Screening test", "Before selection, drop the features in which this test finds no difference."
    )
    components: int | None = setting(
        None, "Principal components", "Select among this many principal components in place of the features.", ge=1
    )
    selectors: tuple[Selector, ...] = setting(
        ("none",),
        "Selectors",
        "How features are chosen. The logistic model needs none: its penalty selects.",
        basic=True,
    )
    feature_counts: tuple[int, ...] = setting(
        (5, 10, 20),
        "Features to keep",
        "How many of the best are kept by inf-fs, ec-fs, relieff, fisher, mutual-information and mrmr.",
    )
    max_features: int | None = setting(
        None,
        "Most features in a signature",
        "Make a formula and a nomogram of at most this many features, clinical columns included. They are chosen in "
        "each fold, by mrmr unless another selector is named, and neither scaling nor ComBat uses ranks.",
        basic=True,
        ge=1,
        le=1000,
    )
    classifiers: tuple[Classifier, ...] = setting(
        ("logistic",),
        "Classifiers",
        "The models to compare. For survival, logistic stands for cox; for an amount, linear.",
        basic=True,
    )
    tune: bool = setting(True, "Tune classifiers", "Search each classifier's settings inside the training fold.")
    balance_weights: bool = setting(False, "Weigh classes equally", "Rare classes count as much as common ones.")
    threshold: Literal["prevalence", "half", "youden"] = setting(
        "prevalence",
        "Threshold",
        "A class is predicted when its probability exceeds its share of the training cases, one half, or the "
        "cut-off with the best sensitivity plus specificity in the training fold.",
    )

    validation: Literal["cross-validation", "held-out", "leave-one-site-out"] = setting(
        "cross-validation", "Validation", "How patients are set aside to test on.", basic=True
    )
    folds: int = setting(5, "Folds", "The parts into which cross-validation splits the patients.", ge=2, le=100)
    repeats: int = setting(5, "Repeats", "How often cross-validation is repeated with new folds.", ge=1, le=1000)
    inner_folds: int = setting(5, "Inner folds", "The folds that make choices inside a training fold.", ge=2, le=20)
    test_share: float = setting(0.25, "Held-out share", "The share of patients in a held-out test.", ge=0.05, le=0.5)
    test_where: str | None = setting(
        None,
        "Test patients",
        "COLUMN=VALUE, such as site=HT. These patients are kept out of everything, and the finished model is tested "
        "on them.",
        kind="condition",
    )
    external: tuple[str, ...] | None = setting(
        None,
        "External tables",
        "Feature tables or cohorts of other patients. The finished model is tested on each.",
        kind="table",
    )
    new_sites: Literal["leave", "adapt"] = setting(
        "leave",
        "New sites",
        "In those tests: leave a site that the model has not seen as it is, or adapt ComBat to it from its own "
        "cases, without their outcomes.",
    )
    bootstraps: int = setting(
        1000, "Bootstrap samples", "Resamples of the patients behind each interval.", ge=100, le=10000
    )

    leak_through: Stage | None = setting(
        None,
        "Published protocol",
        "Also show the figure obtained when every step up to this one sees the test patients. With inner-folds, the "
        "steps see only the folds that choose the classifier, and 5 patients of each class are tested. It never "
        "replaces the result.",
    )
    leak_outcome: bool = setting(
        False,
        "Published protocol: outcome in ComBat",
        "There, ComBat reads the outcome of each patient it is fitted on.",
    )
    leak_scaler: bool = setting(
        False, "Published protocol: rescale rotations", "In that leaky figure, scaling is refitted at each angle."
    )
    paired_test: Literal["paired", "kruskal-wallis"] = setting(
        "paired",
        "Test between resampling methods",
        "Paired is repeated-measures ANOVA, or Friedman's test where residuals are not normal.",
    )

    @property
    def test_column(self) -> str:
        """The column of ``test_where``, or "" without one."""
        return "".join(pairs_of([self.test_where])) if self.test_where else ""

    @property
    def names_of_classes(self) -> dict[str, str]:
        """For each value of the outcome that is given a name, that name."""
        return dict(map(split_pair, self.class_names))

    @property
    def learners(self) -> tuple[Classifier, ...]:
        """The classifiers, with the default one replaced by its counterpart for the kind of outcome."""
        return tuple(
            dict.fromkeys(_REGRESSIONS[self.kind] if name == "logistic" else name for name in self.classifiers)
        )

    @property
    def added_amounts(self) -> tuple[Amount, ...]:
        """Only classes can be balanced."""
        return self.amounts if self.kind == "classes" else ("augment",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.test_column.casefold() in map(str.casefold, self.outcome_columns):
            raise InputError(
                "The test patients cannot be chosen by their outcome. Name another column in --test-where."
            )
        lists = ("feature_sets", "harmonization", "resamplers", "amounts", "selectors", "feature_counts", "classifiers")
        if empty := [name for name in lists if not getattr(self, name)]:
            raise InputError(f"The setting '{empty[0]}' is empty. Give it at least one entry, or leave it out.")
        if not all(0 < limit < 1 for limit in self.redundancy):
            raise InputError("Redundancy limits are correlations between 0 and 1, such as 0.95.")
        if min(self.feature_counts) < 1:
            raise InputError("The numbers of features to keep must be at least 1.")
        if twice := [name for name in self.outcome_columns if name.casefold() in map(str.casefold, self.clinical)]:
            raise InputError(f"The outcome '{twice[0]}' cannot also be a clinical column. Remove it from those.")
        named = self.names_of_classes
        distinct = (set(map(name_key, side)) - {""} for side in (named, named.values()))
        if any(len(side) < len(self.class_names) for side in distinct):
            raise InputError(
                "Write the class names as VALUE=NAME, each value and each name once, such as 0=benign,1=malignant."
            )
        if self.horizons and self.kind != "survival":
            raise InputError("--horizons is for survival. Name its columns with --time and --event.")
        if len(self.horizons) > MOST_HORIZONS:
            raise InputError(f"Give at most {MOST_HORIZONS} horizons.")
        for_classes = {name: True for name in self.resamplers if name not in ("none", "perturbation")} | {
            "balance_weights": self.balance_weights,
            "class_names": bool(self.class_names),
            "threshold": self.threshold != "prevalence",
            "leak_through": bool(self.leak_through),
            "positive": self.positive is not None and self.kind == "continuous",
        }
        if self.kind != "classes" and (unfit := [name for name, used in for_classes.items() if used]):
            raise InputError(f"'{unfit[0]}' needs classes, and the outcome is of the kind '{self.kind}'. Leave it out.")
        if (self.leak_outcome or self.leak_scaler) and not self.leak_through:
            raise InputError("'leak_outcome' and 'leak_scaler' belong to a published protocol. Set 'leak_through' too.")
        if self.max_features:
            self._require_formula(self.max_features)

    @property
    def room_for_features(self) -> int | None:
        """What ``max_features`` leaves to the selectors, as every clinical column is kept."""
        return self.max_features and self.max_features - len({name.casefold() for name in self.clinical})

    def _require_formula(self, most: int) -> None:
        unfit: list[str] = [name for name in self.classifiers if name not in _LINEAR_LEARNERS]
        if unfit := [*unfit, *sorted({"pca", "sspca"} & {*self.selectors}), *["components"] * bool(self.components)]:
            raise InputError(
                f"'{unfit[0]}' gives no formula of a few features, which 'max_features' asks for. Leave one out."
            )
        if (room := self.room_for_features or 0) < 1:
            raise InputError(
                f"The {most - room} clinical column(s) count towards 'max_features', so {most} leaves no room for a "
                f"radiomic feature. Raise it to at least {most - room + 1}, or name fewer clinical columns."
            )
