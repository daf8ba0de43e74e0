"""Figures as plotly.js takes them."""

import html
import math
from typing import Any

import numpy as np

from .figure import BAND_OPACITY, INK, KIVIAT_FILL_ALPHA, KIVIAT_RINGS, Axis, Figure, Numbers, Series

# Significant digits of a plotted number. More could not be seen, and would make the page larger.
_DIGITS = 5


def to_plotly(figure: Figure) -> dict[str, Any]:
    """Returns a figure's `name`, and the `data` and `layout` that report.js hands to plotly."""
    return {
        "name": figure.name,
        "data": [_trace(series, figure) for series in figure.series],
        "layout": _layout(figure),
    }


def json_numbers(values: Numbers) -> list[float | None]:
    """Returns the values rounded, with None for those that JSON cannot hold. plotly leaves a gap for None."""
    floats = np.asarray(values, float).tolist()
    return [float(f"{value:.{_DIGITS}g}") if math.isfinite(value) else None for value in floats]


def _escaped(text: str) -> str:
    """Returns text that plotly shows as it is. It would read some HTML tags, and TeX between dollar signs."""
    return html.escape(text, quote=False).replace("$", "&#36;").replace("\n", "<br>")


def _trace(series: Series, figure: Figure) -> dict[str, Any]:
    trace: dict[str, Any] = {"name": _escaped(series.name), "showlegend": bool(series.name)}
    if series.notes:
        trace["hovertext"] = [_escaped(note) for note in series.notes]
        trace["hoverinfo"] = "text"
    match series.style:
        case "bands":
            return trace | _bands(series)
        case "kiviat":
            return trace | _kiviat(series, figure.x)
        case "line" | "dashes":
            return trace | _line(series)
        case "segments":
            marker = {"symbol": "line-ns", "size": 8, "line": {"color": series.colour, "width": 1.2}}
            return trace | _line(series) | {"mode": "lines+markers", "marker": marker}
        case "points":
            return trace | _points(series)


def _bands(series: Series) -> dict[str, Any]:
    """Bands are bars on a hidden second y axis, which runs from 0 to 1."""
    return {
        "type": "bar",
        "x": json_numbers(series.x),
        "width": json_numbers(np.subtract(series.y, series.x)),
        "offset": 0,
        "y": [1] * len(series.x),
        "yaxis": "y2",
        "hoverinfo": "name",
        "marker": {"color": series.colour, "opacity": BAND_OPACITY, "line": {"width": 0}},
    }


def _kiviat(series: Series, spokes: Axis) -> dict[str, Any]:
    trace = {
        "type": "scatterpolar",
        "r": _closed(json_numbers(series.y)),
        "theta": _closed([_escaped(name) for name in spokes.names]),
        "fill": "toself",
        "fillcolor": series.colour + KIVIAT_FILL_ALPHA,
        "line": {"color": series.colour},
        "marker": {"size": 5},
    }
    if series.notes:
        trace["hovertext"] = _closed([_escaped(note) for note in series.notes])
    return trace


def _closed(corners: list[Any]) -> list[Any]:
    """Repeats a polygon's first corner, so that its outline has all sides."""
    return corners + corners[:1]


def _line(series: Series) -> dict[str, Any]:
    return {
        "type": "scatter",
        "x": json_numbers(series.x),
        "y": json_numbers(series.y),
        "mode": "lines",
        "line": {"color": series.colour, "width": 1.6, "dash": "dot" if series.style == "dashes" else "solid"},
    }


def _points(series: Series) -> dict[str, Any]:
    trace: dict[str, Any] = {
        "type": "scatter",
        "x": json_numbers(series.x),
        "y": json_numbers(series.y),
        "mode": "markers",
        "marker": {"color": series.colour, "size": 8},
    }
    if series.x_ranges:
        below, above = abs(np.array(series.x_ranges) - np.array(series.x))
        trace["error_x"] = {
            "array": json_numbers(above),
            "arrayminus": json_numbers(below),
            "color": series.colour,
            "thickness": 1,
            "width": 0,
        }
    return trace


def _layout(figure: Figure) -> dict[str, Any]:
    layout = {
        "height": figure.height,
        "font": {"family": "system-ui, sans-serif", "size": 11, "color": INK},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.02},
        "showlegend": any(series.name for series in figure.series),
        "hoverlabel": {"namelength": -1, "align": "left"},  # -1 shows names in full
        "barmode": "overlay",
    }
    return layout | (_polar_layout(figure) if figure.is_kiviat else _cartesian_layout(figure))


def _polar_layout(figure: Figure) -> dict[str, Any]:
    rings = {
        "range": figure.y.limits,
        "tickvals": KIVIAT_RINGS,
        "showticklabels": False,
        "showline": False,
        "ticks": "",
    }
    spokes = {"type": "category", "rotation": 90, "direction": "clockwise", "tickfont": {"size": 9}}
    return {
        "margin": {"l": 90, "r": 90, "t": 36, "b": 36},  # with room at the sides for the spokes' names
        "polar": {"radialaxis": rings, "angularaxis": spokes},
    }


def _cartesian_layout(figure: Figure) -> dict[str, Any]:
    layout: dict[str, Any] = {
        "margin": {"l": 64, "r": 16, "t": 12, "b": 50 + 16 * figure.x.title.count("\n")},
        "xaxis": _axis(figure.x),
        "yaxis": _axis(figure.y),
    }
    if figure.y.title == figure.title:  # the page has it as a heading
        del layout["yaxis"]["title"]
    if any(series.style == "bands" for series in figure.series):
        layout["yaxis2"] = {"range": [0, 1], "visible": False, "fixedrange": True}
        if figure.y.title:  # there are lines too, which go over the bands
            layout["yaxis"] |= {"overlaying": "y2", "tickmode": "auto"}
    return layout


def _axis(axis: Axis) -> dict[str, Any]:
    layout: dict[str, Any] = {
        "title": {"text": _escaped(axis.title)},
        "automargin": bool(axis.names),
        "zeroline": False,
        "type": "log" if axis.log else "linear",
        "gridcolor": "#00000014",
        "exponentformat": "SI",
    }
    if axis.tick_labels:
        layout |= {"tickvals": json_numbers(axis.ticks), "ticktext": list(axis.tick_labels)}
    elif axis.log:
        layout["dtick"] = 1  # a tick for each power of ten
    if axis.limits:
        layout["range"] = axis.limits
    if axis.names:
        layout["tickvals"] = list(range(len(axis.names)))
        layout["ticktext"] = [_escaped(name) for name in axis.names]
    return layout
