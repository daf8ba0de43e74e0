"""Figures as SVG or PDF files, which need no browser."""

import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from mica_phase.base.atomic import replacing
from mica_phase.base.units import format_figure

from .figure import BAND_OPACITY, KIVIAT_FILL_ALPHA, KIVIAT_RINGS, Axis, Figure, Series

_STYLE: Any = {
    "font.size": 8,
    "text.parse_math": False,  # a $ in a program's name is a $
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "",  # the ids in a file are the same each time
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# Turns a figure's height on the screen into its height on paper.
_PIXELS_PER_INCH = 120
# The width of a figure that spans the page. A narrow one has half of it.
_PAGE_INCHES = 7
# In points. Names along an axis are many and long, so they are smaller than other text.
_NAME_FONT_SIZE = 6
# They tell how many entries of a legend fit side by side.
_CHARACTERS_PER_INCH = 14
_LEGEND_HANDLE_CHARACTERS = 7
_MOST_NARROW_TICKS = 5
# An axis that goes beyond this has ticks such as 20k and 5M.
_LARGEST_PLAIN_TICK = 1e4
# A logarithmic axis whose ends are within this factor also has ticks between the powers of ten.
_FEW_DECADES = 300


def save(figure: Figure, path: Path) -> None:
    """Writes a figure in the format that the path's suffix names."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of letters that the font lacks, and of crowded layouts
        canvas = _draw_figure(figure)
        with replacing(path) as temporary:
            canvas.savefig(temporary, format=path.suffix.removeprefix("."))


def _draw_figure(figure: Figure) -> Canvas:
    width = _PAGE_INCHES / 2 if figure.narrow else _PAGE_INCHES
    canvas = Canvas((width, figure.height / _PIXELS_PER_INCH), layout="constrained")
    axes = canvas.add_subplot(polar=figure.is_kiviat)
    legend_handles = []
    legend_names = []
    for series in figure.series:
        handle = _draw_series(axes, series)
        if series.name:
            legend_handles.append(handle)
            legend_names.append(series.name)

    if figure.is_kiviat:
        _label_kiviat(axes, figure)
    else:
        _label_axis(axes, "x", figure.x)
        _label_axis(axes, "y", figure.y)
        if figure.narrow and not figure.x.log:
            axes.locator_params("x", nbins=_MOST_NARROW_TICKS)
        if figure.y.title == figure.title:  # it may be too long to stand beside a low figure
            axes.set(ylabel="")
            axes.set_title(figure.title, fontsize=_STYLE["font.size"])
    if legend_names:
        legend_columns = _legend_columns(legend_names, width)
        canvas.legend(legend_handles, legend_names, loc="outside upper center", ncols=legend_columns, frameon=False)
    return canvas


def _legend_columns(names: list[str], inches: float) -> int:
    """Returns as many as fit. Each is as wide as its longest name."""
    lengths = np.array([len(name) + _LEGEND_HANDLE_CHARACTERS for name in names])
    for count in range(len(names), 1, -1):
        if sum(column.max() for column in np.array_split(lengths, count)) <= inches * _CHARACTERS_PER_INCH:
            return count
    return 1


def _draw_series(axes: Any, series: Series) -> Any:
    """Draws a series, and returns what stands for it in the legend."""
    x = np.asarray(series.x, float)
    y = np.asarray(series.y, float)
    match series.style:
        case "bands":
            starts_and_widths = list(zip(x, y - x, strict=True))
            return axes.broken_barh(
                starts_and_widths,
                (0, 1),
                transform=axes.get_xaxis_transform(),  # in which 0 to 1 is the whole height
                color=series.colour,
                alpha=BAND_OPACITY,
                linewidth=0,
            )
        case "kiviat":
            angles = 2 * np.pi * x / len(x)
            return axes.fill(angles, y, facecolor=series.colour + KIVIAT_FILL_ALPHA, edgecolor=series.colour)[0]
        case "line" | "dashes":
            line_style = ":" if series.style == "dashes" else "-"
            return axes.plot(x, y, line_style, color=series.colour, linewidth=1)[0]
        case "segments":
            return axes.plot(x, y, "-|", color=series.colour, linewidth=1, markersize=5)[0]
        case "points":
            errors = abs(np.array(series.x_ranges) - x) if series.x_ranges else None
            return axes.errorbar(x, y, xerr=errors, fmt="o", color=series.colour, markersize=3.5, elinewidth=0.7)


def _label_kiviat(axes: Any, figure: Figure) -> None:
    # The first spoke points up, and the others follow clockwise.
    axes.set(theta_offset=np.pi / 2, theta_direction=-1, ylim=figure.y.limits, title=figure.title)
    spoke_count = len(figure.x.names)
    angles = 2 * np.pi * np.arange(spoke_count) / spoke_count
    axes.set_xticks(angles, figure.x.names, fontsize=_NAME_FONT_SIZE)
    axes.tick_params(axis="x", pad=-2)
    # Each name starts at its spoke's end and leads away from the diagram.
    for angle, label in zip(angles, axes.get_xticklabels(), strict=True):
        label.set_horizontalalignment(("center", "left", "right")[int(np.sign(round(np.sin(angle), 1)))])
        label.set_verticalalignment(("center", "bottom", "top")[int(np.sign(round(np.cos(angle), 1)))])
    axes.set_yticks(KIVIAT_RINGS, [""] * len(KIVIAT_RINGS))


def _label_axis(axes: Any, letter: str, axis: Axis) -> None:
    """`letter` is "x" or "y", with which matplotlib begins the names of that axis's properties."""
    axes.set(**{f"{letter}label": axis.title, f"{letter}scale": "log" if axis.log else "linear"})
    if axis.limits:
        axes.set(**{f"{letter}lim": axis.limits})
    drawn_axis = getattr(axes, f"{letter}axis")
    if axis.names or not axis.title:  # with neither, it gets no ticks
        drawn_axis.set_ticks(range(len(axis.names)), axis.names, fontsize=_NAME_FONT_SIZE)
    elif axis.tick_labels:
        drawn_axis.set_ticks(axis.ticks, axis.tick_labels)
        drawn_axis.minorticks_off()
    elif max(drawn_axis.get_view_interval()) > _LARGEST_PLAIN_TICK:
        drawn_axis.set_major_formatter(EngFormatter(sep=""))
    elif axis.log:
        drawn_axis.set_major_formatter(lambda value, _: format_figure(value))
    # The usual labels of a logarithmic axis are mathematical text, which is turned off.
    if axis.log:
        low, high = drawn_axis.get_view_interval()
        drawn_axis.set_minor_formatter(NullFormatter())
        if high < _FEW_DECADES * low and not axis.tick_labels:
            drawn_axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
