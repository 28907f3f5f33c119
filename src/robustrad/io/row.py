"""One row of a cohort. Apart from the table, so that a worker can take it without loading pandas."""

from dataclasses import astuple, dataclass, fields
from pathlib import Path

from robustrad.errors import InputError
from robustrad.settings.rings import Ring
from robustrad.wording import name_key

NO_PATH = Path("(empty cell)")
"""Stands for the image or mask of a row whose cell is empty."""
_COLOURS = ("red", "green", "blue")


@dataclass(frozen=True)
class Choice:
    """Which image to read from a file or folder that holds several. Each field is the cohort column of its name.

    Args:
        series: A DICOM series' UID, number, description or modality.
        echo: An MR echo's number, counted from 1, or its time, as in ``"4.6 ms"``.
        b_value: A diffusion b-value.
        frame: A time frame, counted from 1.
        channel: ``red``, ``green``, ``blue``, or a channel's number, counted from 1.

    Example:
        >>> Choice(channel="green").channel_index(3)
        1
    """

    series: str | None = None
    echo: str | None = None
    b_value: str | None = None
    frame: str | None = None
    channel: str | None = None

    @property
    def name(self) -> str:
        """What was chosen, in a word such as 'DWI_b800'."""
        parts = zip(("", "echo", "b", "frame", ""), astuple(self), strict=True)
        return "_".join(prefix + cell.removeprefix(prefix) for prefix, cell in parts if cell)

    def frame_index(self, count: int) -> int | None:
        """The index of the chosen one of ``count`` time frames, or None if no frame was chosen."""
        return _index("frame", self.frame, count)

    def channel_index(self, count: int) -> int | None:
        """The index of the chosen one of ``count`` channels, or None if no channel was chosen."""
        return _index("channel", self.channel, count, _COLOURS if count in (3, 4) else ())


NO_CHOICE = Choice()
CHOICE_COLUMNS = tuple(field.name for field in fields(Choice))


def _index(column: str, cell: str | None, count: int, names: tuple[str, ...] = ()) -> int | None:
    if cell is None:
        return None
    wanted = name_key(cell)
    if wanted in names:
        return names.index(wanted)
    if wanted.isdecimal() and 1 <= int(wanted) <= count:
        return int(wanted) - 1
    choices = ", ".join([*names, f"a number from 1 to {count}"])
    raise InputError(f"The image has no {column} '{cell}'. In the column '{column}', give {choices}.")


@dataclass(frozen=True)
class Row:
    """``key`` seeds the row's random numbers: it depends on neither row order nor folder, and need not be unique."""

    image: Path
    mask: Path
    label: str | None
    patient: str
    case: str
    key: str
    sequence: str | None = None
    modality: str | None = None
    choice: Choice = NO_CHOICE
    ring: Ring | None = None
    """If set, the row stands for this ring of its lesion."""
