"""One row of a cohort. Apart from the table, so that a worker can take it without loading pandas."""

from dataclasses import dataclass
from pathlib import Path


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
