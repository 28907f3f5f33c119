"""Draws a ``Drawing`` at a given width, with type that stays legible there."""

from typing import Any

import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.ticker import FixedFormatter, FixedLocator
from matplotlib.transforms import IdentityTransform, Transform, blended_transform_factory

from robustrad.report.export.drawing import (
    Cells,
    Dots,
    Drawing,
    Label,
    Legend,
    Line,
    Mark,
    Panel,
    Pen,
    Points,
    Scale,
    Shape,
    Words,
)
from robustrad.report.style import TYPE_SIZE

SMALLEST_TYPE = 6
_LEAST_SHRINKING = 0.72  # Of type and lines, which puts the axes' titles at 6.5 points.
_MEASURING_DPI = 200  # At a screen's resolution, small type is rounded to widths that print does not have.
_LEGEND_ROW = 1.5 / 72  # Inches for each point of type.


def redraw(drawing: Drawing, width: float, figure: Figure | None = None) -> Figure:
    """The figure, ``width`` inches wide. Call it, and save the figure, within ``style.our_look``."""
    return _Painter(drawing, width, figure or Figure(dpi=_MEASURING_DPI)).figure


class _Painter:
    def __init__(self, drawing: Drawing, width: float, figure: Figure) -> None:
        ratio = width / drawing.size[0]
        self._shrinking = float(np.clip(ratio, _LEAST_SHRINKING, 1))
        height = drawing.size[1] * (self._shrinking if drawing.grid else ratio)
        self.figure = figure
        figure.set_size_inches(width, height)
        figure.set_layout_engine("constrained" if drawing.grid else None)
        if drawing.grid:
            rows, columns = drawing.grid
            grid = figure.add_gridspec(len(rows), len(columns), height_ratios=rows, width_ratios=columns)
        outside = list(drawing.legends)
        for panel in drawing.panels:
            if drawing.grid:
                top, bottom, left, right = map(int, panel.place)
                axes = figure.add_subplot(grid[top : bottom + 1, left : right + 1])
            else:
                axes = figure.add_axes(panel.place)
            self._panel(panel, axes)
            if panel.legend and panel.legend.place == "outside":
                outside.append(panel.legend)
            elif panel.legend:
                self._legend(panel.legend, axes, panel.legend.place, panel.legend.columns, 0.85 * width)
        # A column has no room beside the axes, so these legends stand above and below.
        for key, side in zip(outside, ("upper", "lower"), strict=False):
            columns_used = self._legend(key, figure, f"outside {side} center", min(len(key.entries), 6), width)
            if drawing.grid and key not in drawing.legends:
                rows_used = -(-len(key.entries) // columns_used)
                figure.set_figheight(figure.get_figheight() + rows_used * _LEGEND_ROW * self._type(key.size))
        for place, title in drawing.titles.items():
            write = {"top": figure.suptitle, "x": figure.supxlabel, "y": figure.supylabel}[place]
            write(title, fontsize=self._type(TYPE_SIZE))

    def _type(self, size: float) -> float:
        return max(size * self._shrinking, SMALLEST_TYPE)

    def _panel(self, panel: Panel, axes: Any) -> None:
        axes.patch.set_visible(False)
        for order, mark in enumerate(panel.marks):
            self._mark(mark, axes).set_zorder(1 + order / len(panel.marks))
        self._scale(panel.x, axes, "x")
        self._scale(panel.y, axes, "y")
        for side, title in panel.titles.items():
            axes.set_title(title.text, loc=side, fontsize=self._type(title.size), pad=6 * self._shrinking)
        for side, spine in axes.spines.items():
            spine.set(visible=side in panel.spines, linewidth=0.8 * self._shrinking)
        axes.set_aspect(panel.aspect or "auto")
        axes.axison = panel.has_axes

    def _scale(self, scale: Scale, axes: Any, name: str) -> None:
        options = {"linthresh": scale.linear_below} if scale.spacing == "symlog" else {}
        getattr(axes, f"set_{name}scale")(scale.spacing, **options)
        axes.set(**{f"{name}lim": scale.limits})
        axis = getattr(axes, f"{name}axis")
        if scale.far_side:
            axis.set_ticks_position(side := "top" if name == "x" else "right")
            axis.set_label_position(side)
        axis.set_label_text(scale.title, fontsize=self._type(TYPE_SIZE))
        axis.get_offset_text().set_fontsize(self._type(TYPE_SIZE))
        length, gap, width = (size * self._shrinking for size in (scale.tick_length, scale.tick_gap, 0.8))
        axis.set_tick_params(length=length, pad=gap, width=width)
        for which, ticks in ("major", scale.ticks), ("minor", scale.minor_ticks):
            formatter = FixedFormatter([words.text for _, words in ticks])
            formatter.set_offset_string(scale.factor)
            getattr(axis, f"set_{which}_locator")(FixedLocator([place for place, _ in ticks]))
            getattr(axis, f"set_{which}_formatter")(formatter)
            for tick, (_, words) in zip(getattr(axis, f"get_{which}_ticks")(), ticks, strict=False):
                (tick.label2 if scale.far_side else tick.label1).set(**self._font(words))

    def _mark(self, mark: Mark, axes: Any) -> Any:
        if isinstance(mark, Cells):
            colours = np.array([to_rgba_array(row) for row in mark.colours])
            if mark.kind == "image":
                extent = mark.x[0], mark.x[-1], mark.y[-1], mark.y[0]
                return axes.imshow(colours, extent=extent, interpolation="none")
            edges = {"edgecolors": mark.pen.colour, "linewidth": mark.pen.width * self._shrinking}
            # Cells without lines between them, as in a colour bar, would show seams as vectors.
            return axes.pcolormesh(mark.x, mark.y, colours, rasterized=mark.pen.colour.endswith("00"), **edges)
        points, transform = np.array([mark.points.x, mark.points.y], float).T, _transform(mark.points, axes)
        match mark:
            case Line():
                line = Line2D(*points.T, transform=transform, drawstyle=mark.steps, **self._stroke(mark.pen))
                return axes.add_artist(line)
            case Shape():
                patch = PathPatch(Path(points, mark.codes), transform=transform, clip_on=mark.clipped, in_layout=False)
                patch.set(**self._paint(mark.pen))
                return axes.add_artist(patch)
            case Dots():
                dots = PathCollection(
                    [Path(mark.outline, mark.codes)],
                    np.multiply(mark.areas, self._shrinking**2),
                    offsets=points,
                    offset_transform=transform,
                    facecolors=mark.fills or "none",
                    edgecolors=mark.edges or "none",
                    linewidths=mark.edge_width * self._shrinking,
                )
                dots.set_transform(IdentityTransform())
                return axes.add_collection(dots, autolim=False)
            case Label():
                box = mark.box and {"boxstyle": "round,pad=0.4", **self._paint(mark.box)}
                where = {"transform": transform, "bbox": box, "in_layout": mark.takes_room}
                return axes.text(*points[0], mark.words.text, **where, **self._font(mark.words))

    def _legend(self, key: Legend, parent: Any, place: str, most_columns: int, room: float) -> int:
        """Adds the legend in as many columns as fit into ``room`` inches, and returns their number."""
        handles = [
            Line2D([], [], **self._stroke(pen)) if pen.marker_size else Patch(**self._paint(pen))
            for _, pen in key.entries
        ]
        only_dots = all(pen.dash == "None" for _, pen in key.entries)
        look = {"fontsize": self._type(key.size), "columnspacing": 1.2, "handlelength": 0.6 if only_dots else 1.8}
        for columns in range(max(most_columns, 1), 0, -1):
            legend = parent.legend(handles, [name for name, _ in key.entries], loc=place, ncols=columns, **look)
            if columns == 1 or legend.get_window_extent().width / self.figure.dpi < 0.97 * room:
                break
            legend.remove()
        return columns

    def _stroke(self, pen: Pen) -> dict[str, Any]:
        return {
            "color": pen.colour,
            "linewidth": pen.width * self._shrinking,
            "linestyle": pen.dash,
            "marker": pen.marker,
            "markersize": pen.marker_size * self._shrinking,
            "markerfacecolor": pen.fill,
            "markeredgewidth": self._shrinking,
        }

    def _paint(self, pen: Pen) -> dict[str, Any]:
        width = pen.width * self._shrinking
        return {"facecolor": pen.fill, "edgecolor": pen.colour, "linewidth": width, "linestyle": pen.dash}

    def _font(self, words: Words) -> dict[str, Any]:
        return {
            "fontsize": self._type(words.size),
            "fontweight": "bold" if words.bold else "normal",
            "color": words.colour,
            "horizontalalignment": words.across,
            "verticalalignment": words.upright,
            "rotation": words.rotation,
        }


def _transform(points: Points, axes: Any) -> Transform:
    return blended_transform_factory(*(axes.transData if in_data else axes.transAxes for in_data in points.in_data))
