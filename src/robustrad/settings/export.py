"""The sizes of exported figures."""

from dataclasses import dataclass

from robustrad.settings.fields import Settings, setting


@dataclass(frozen=True)
class ExportSettings(Settings):
    column_width: float = setting(85.0, "Column width", "The width of a small figure, in mm.", unit="mm", ge=75, le=200)
    page_width: float = setting(175.0, "Page width", "The width of a wide figure, in mm.", unit="mm", ge=150, le=300)
