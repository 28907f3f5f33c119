"""Reads a drawn Matplotlib figure into a ``Drawing``, so that any step's figure can be exported as it is.

Only what is visible is read. An artist's label, which may name a patient, never is.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import collections, container, image, legend, lines, patches, text, transforms
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba
from matplotlib.figure import Figure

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
from robustrad.wording import printable

MOST_PIXELS = 400
"""Along a side of an image. A larger one is thinned."""


def capture(figure: Figure) -> Drawing:
    """The figure must have been drawn, so that its ticks and legends have their places."""
    panels = [each for axes in figure.axes for each in (axes, *axes.child_axes) if each.get_visible()]
    grids = {each.get_gridspec() for each in panels}
    grid: Any = grids.pop() if len(grids) == 1 else None
    titles = {"top": figure.get_suptitle(), "x": figure.get_supxlabel(), "y": figure.get_supylabel()}
    return Drawing(
        (figure.get_figwidth(), figure.get_figheight()),
        grid and ([*map(float, grid.get_height_ratios())], [*map(float, grid.get_width_ratios())]),
        [_panel(axes, figure, bool(grid)) for axes in panels],
        [_legend(each, figure.bbox, "outside") for each in figure.legends],
        {place: printable(title) for place, title in titles.items() if title},
    )


def _panel(axes: Any, figure: Figure, in_grid: bool) -> Panel:
    if in_grid:
        rows, columns = axes.get_subplotspec().rowspan, axes.get_subplotspec().colspan
        place: Any = rows[0], rows[-1], columns[0], columns[-1]
    else:
        place = tuple(axes.bbox.transformed(figure.transFigure.inverted()).bounds)
    artists = [*axes.images, *axes.collections, *axes.patches, *axes.lines, *axes.texts]
    order = {artist: number for number, artist in enumerate(axes.get_children())}
    artists.sort(key=lambda artist: (artist.get_zorder(), order[artist]))
    bars = {
        bar: "column" if group.orientation == "vertical" else "bar"
        for group in axes.containers
        if isinstance(group, container.BarContainer)
        for bar in group
    }
    titles: dict[str, Words] = {
        child.get_horizontalalignment(): _words(child)
        for child in axes.get_children()
        if isinstance(child, text.Text) and child not in axes.texts and child.get_text()
    }
    return Panel(
        place,
        titles,
        _scale(axes.xaxis, axes.get_xlim()),
        _scale(axes.yaxis, axes.get_ylim()),
        axes.axison,
        [side for side in ("left", "right", "top", "bottom") if axes.spines[side].get_visible()],
        None if axes.get_aspect() == "auto" else float(axes.get_aspect()),
        [mark for artist in artists if artist.get_visible() for mark in _marks(artist, axes, bars)],
        axes.get_legend() and _legend(axes.get_legend(), axes.bbox),
    )


def _scale(axis: Any, limits: tuple[float, float]) -> Scale:
    slack = 1e-9 * abs(limits[1] - limits[0])
    far_side = axis.get_label_position() in ("top", "right")

    def shown(ticks: list[Any]) -> list[tuple[float, Words]]:
        inside = [tick for tick in ticks if min(limits) - slack <= tick.get_loc() <= max(limits) + slack]
        labelled = [(float(tick.get_loc()), _words(tick.label2 if far_side else tick.label1)) for tick in inside]
        return labelled if axis.get_visible() else []

    first = axis.majorTicks[0]
    return Scale(
        _words(axis.label).text,
        (float(limits[0]), float(limits[1])),
        axis.get_scale() if axis.get_scale() in ("log", "symlog", "logit") else "linear",
        getattr(axis.get_transform(), "linthresh", None),
        shown(axis.get_major_ticks()),
        shown(axis.get_minor_ticks()),
        first.tick1line.get_markersize(),
        first.get_pad(),
        _words(axis.get_offset_text()).text,
        far_side,
    )


def _marks(artist: Any, axes: Axes, bars: dict[Any, Any]) -> Iterator[Mark]:
    if isinstance(artist, lines.Line2D):
        yield Line(_points(artist.get_xydata(), artist.get_transform(), axes), _pen(artist), artist.get_drawstyle())
    elif isinstance(artist, patches.Patch):
        path = artist.get_patch_transform().transform_path(artist.get_path())
        points = _points(path.vertices, artist.get_data_transform(), axes)
        yield Shape(points, _codes(path), _pen(artist), artist.get_clip_box() is not None, bars.get(artist, "shape"))
    elif isinstance(artist, text.Text):
        if arrow := getattr(artist, "arrow_patch", None):
            yield from _marks(arrow, axes, bars)
        if artist.get_text():
            points = _points([artist.get_unitless_position()], artist.get_transform(), axes)
            box = artist.get_bbox_patch()
            yield Label(points, _words(artist), _pen(box) if box else None, artist.get_in_layout())
    elif isinstance(artist, image.AxesImage | collections.QuadMesh):
        yield _cells(artist)
    elif isinstance(artist, collections.PathCollection):
        yield _dots(artist, axes)
    else:
        for number, path in enumerate(artist.get_paths()):
            points = _points(path.vertices, artist.get_transform(), axes)
            yield Shape(points, _codes(path), _collection_pen(artist, number), clipped=True)


def _dots(dots: Any, axes: Axes) -> Dots:
    outline = dots.get_paths()[0]
    return Dots(
        _points(dots.get_offsets(), dots.get_offset_transform(), axes),
        outline.vertices.tolist(),
        _codes(outline),
        dots.get_sizes().astype(float).tolist(),
        [*map(_colour, dots.get_facecolor())],
        [*map(_colour, dots.get_edgecolor())],
        float(dots.get_linewidth()[0]),
    )


def _cells(artist: Any) -> Cells:
    array, is_mesh = artist.get_array(), isinstance(artist, collections.QuadMesh)
    step = 1 if is_mesh else -(-max(array.shape[:2]) // MOST_PIXELS)
    array = array[step // 2 :: step, step // 2 :: step] if min(array.shape[:2]) >= step else array
    colours = [[f"#{cell.tobytes().hex()}" for cell in row] for row in artist.to_rgba(array, bytes=True)]
    has_values = array.ndim == 2 and artist.axes.get_label() != "<colorbar>"
    values = np.ma.filled(array.astype(float), np.nan).tolist() if has_values else []
    if is_mesh:
        corners = np.asarray(artist.get_coordinates(), float)
        return Cells(corners[0, :, 0].tolist(), corners[:, 0, 1].tolist(), values, colours, _collection_pen(artist))
    left, right, bottom, top = artist.get_extent()
    first, last = (top, bottom) if artist.origin == "upper" else (bottom, top)
    x, y = np.linspace(left, right, array.shape[1] + 1), np.linspace(first, last, array.shape[0] + 1)
    return Cells(x.tolist(), y.tolist(), values, colours, Pen(_colour("none"), 0), "image")


def _points(vertices: Any, transform: transforms.Transform, axes: Axes) -> Points:
    given: np.ndarray = np.ma.filled(np.ma.asarray(vertices, float), np.nan).reshape(-1, 2)
    # An annotation's offset is a transform of its own, so only the axes' three stand for their units.
    known = {"xy": axes.transData, "x": axes.get_xaxis_transform(), "y": axes.get_yaxis_transform()}
    units = next((name for name, each in known.items() if each is transform), "")
    if units != "xy":
        across_panel = axes.transAxes.inverted().transform(transform.transform(given))
        given = np.where(["x" in units, "y" in units], given, across_panel)
    return Points(given[:, 0].tolist(), given[:, 1].tolist(), ("x" in units, "y" in units))


def _legend(key: legend.Legend, frame: transforms.BboxBase, place: str = "") -> Legend:
    box = key.get_frame().get_bbox()
    (left, below), (right, above) = np.subtract(box.min, frame.min), np.subtract(frame.max, box.max)
    across = "center" if abs(left - right) < 1 else "left" if left < right else "right"
    upright = "center" if abs(below - above) < 1 else "lower" if below < above else "upper"
    inside = "center" if upright == across else f"{upright} {across}"
    names = key.get_texts()
    return Legend(
        [(printable(name.get_text()), _pen(handle)) for name, handle in zip(names, key.legend_handles, strict=True)],
        place or (inside if frame.contains(*box.corners().mean(axis=0)) else "outside"),
        len({round(name.get_transform().transform(name.get_position())[0]) for name in names}),
        max((float(name.get_fontsize()) for name in names), default=0),
    )


def _pen(artist: Any) -> Pen:
    if isinstance(artist, collections.Collection):
        pen = _collection_pen(artist)
        is_dot = isinstance(artist, collections.PathCollection)
        return Pen(pen.colour if pen.width else pen.fill, pen.width, "None", "o", 5, pen.fill) if is_dot else pen
    width = float(artist.get_linewidth())
    if isinstance(artist, patches.Patch):
        dashed = artist.get_linestyle() not in ("-", "solid")
        return Pen(
            _colour(artist.get_edgecolor()), width, "--" if dashed else "-", fill=_colour(artist.get_facecolor())
        )
    marker, alpha = artist.get_marker(), artist.get_alpha()
    return Pen(
        _colour(artist.get_color(), alpha),
        width,
        artist.get_linestyle(),
        "" if marker in ("None", "none") else marker if isinstance(marker, str) else "o",
        float(artist.get_markersize()),
        _colour(artist.get_markerfacecolor(), alpha),
    )


def _collection_pen(collection: Any, number: int = 0) -> Pen:
    def its(values: Any, otherwise: Any) -> Any:
        return values[number % len(values)] if len(values) else otherwise

    return Pen(
        _colour(its(collection.get_edgecolor(), "none")),
        float(its(collection.get_linewidth(), 0)),
        "-" if its(collection.get_linestyle(), (0, None))[1] is None else "--",
        fill=_colour(its(collection.get_facecolor(), "none")),
    )


def _words(words: Any) -> Words:
    return Words(
        printable(words.get_text()) if words.get_visible() else "",
        float(words.get_fontsize()),
        _colour(words.get_color()),
        words.get_horizontalalignment(),
        words.get_verticalalignment(),
        float(words.get_rotation()),
        words.get_fontweight() == "bold",
    )


def _codes(path: Any) -> list[int] | None:
    return None if path.codes is None else path.codes.tolist()


def _colour(colour: Any, alpha: float | None = None) -> str:
    return to_hex(to_rgba(colour, alpha), keep_alpha=True)
