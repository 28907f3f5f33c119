"""The change in each feature between time points."""

from dataclasses import dataclass
from typing import Literal

from robustrad.errors import InputError
from robustrad.settings.fields import Settings, setting
from robustrad.wording import name_key

Change = Literal["relative", "absolute"]


@dataclass(frozen=True)
class DeltaSettings(Settings):
    delta: Change | None = setting(
        None,
        "Change between time points",
        "With a column 'timepoint': add each feature's change from the first time point to each later one. Relative "
        "divides it by the first value.",
    )
    timepoints: tuple[str, ...] = setting(
        (),
        "Order of time points",
        "Their names, the baseline first, such as pre,mid,post. Left empty: as numbers, dates or plain words say.",
    )

    def __post_init__(self) -> None:
        if self.timepoints and len(set(map(name_key, self.timepoints))) != max(len(self.timepoints), 2):
            raise InputError("--timepoints takes two or more different names, the baseline first, such as pre,post.")
