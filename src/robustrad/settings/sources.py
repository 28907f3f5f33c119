"""The forms in which callers give files, tables and images."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, Union

if TYPE_CHECKING:
    import pandas as pd
    import SimpleITK as sitk

Document: TypeAlias = dict[str, Any]
"""The content of a YAML or JSON file, before it is checked."""
FilePath: TypeAlias = str | PathLike[str]
TableSource: TypeAlias = Union[FilePath, "pd.DataFrame"]
ImageSource: TypeAlias = Union[FilePath, "sitk.Image"]
Params: TypeAlias = FilePath | Mapping[str, Any] | None
"""A parameter file, its content, ``AUTO``, or None for the defaults."""
AUTO = "auto"
"""As ``params``: choose the settings that suit the scans."""
Labels: TypeAlias = Sequence[int | str] | str | None
"""The regions of a mask that each get a row, or "all"."""
OutputPath: TypeAlias = Annotated[FilePath | None, "required"]
"""Where results go. In Python they are returned too, so only the command line requires it."""
