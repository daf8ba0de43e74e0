"""Figures as plotly.js takes them."""

import html
import math
from typing import Any

import numpy as np

from .figure import INK, Axis, Figure, Numbers, Series


def text(words: str) -> str:
    """plotly reads some HTML tags, and TeX between dollar signs, in any text."""
    return html.escape(words, quote=False).replace("$", "&#36;").replace("\n", "<br>")


def numbers(values: Numbers) -> list[float | None]:
    return [float(f"{value:.5g}") if math.isfinite(value) else None for value in np.asarray(values, float).tolist()]


def _trace(series: Series, figure: Figure) -> dict[str, Any]:
    trace: dict[str, Any] = {"name": text(series.name), "showlegend": bool(series.name)}
    if series.notes:
        trace |= {"hovertext": [text(note) for note in series.notes], "hoverinfo": "text"}
    x, y = numbers(series.x), numbers(series.y)
    if series.style == "bands":
        widths = numbers(np.subtract(series.y, series.x))
        bars = {"x": x, "width": widths, "offset": 0, "y": [1] * len(x), "yaxis": "y2", "hoverinfo": "name"}
        return trace | bars | {"type": "bar", "marker": {"color": series.colour, "opacity": 0.35, "line": {"width": 0}}}
    if series.style == "kiviat":
        angles = [text(name) for name in figure.x.names]
        if series.notes:
            trace["hovertext"].append(trace["hovertext"][0])
        shape = {"r": y + y[:1], "theta": angles + angles[:1], "fill": "toself", "fillcolor": series.colour + "44"}
        return trace | shape | {"type": "scatterpolar", "line": {"color": series.colour}, "marker": {"size": 5}}
    trace |= {"type": "scatter", "x": x, "y": y}
    if series.style != "points":
        dash = "dot" if series.style == "dashes" else "solid"
        return trace | {"mode": "lines", "line": {"color": series.colour, "width": 1.6, "dash": dash}}
    if series.ranges:
        low, high = (numbers(abs(np.subtract(end, series.x)).tolist()) for end in series.ranges)
        trace["error_x"] = {"array": high, "arrayminus": low, "color": series.colour, "thickness": 1, "width": 0}
    if series.labels:
        trace |= {"text": [text(label) for label in series.labels], "textposition": "top center", "cliponaxis": False}
    return trace | {
        "mode": "markers+text" if series.labels else "markers",
        "marker": {"color": series.colour, "size": 8},
    }


def _axis(axis: Axis) -> dict[str, Any]:
    layout: dict[str, Any] = {"title": {"text": text(axis.title)}, "automargin": bool(axis.names), "zeroline": False}
    layout |= {"type": "log" if axis.log else "linear", "gridcolor": "#00000014", "exponentformat": "SI"}
    if axis.log:
        layout["dtick"] = 1
    if axis.limits:
        layout["range"] = axis.limits
    if axis.names:
        layout |= {"tickvals": list(range(len(axis.names))), "ticktext": [text(name) for name in axis.names]}
    return layout


def to_plotly(figure: Figure) -> dict[str, Any]:
    layout: dict[str, Any] = {
        "height": figure.height,
        "margin": {"l": 64, "r": 16, "t": 12, "b": 50},
        "font": {"family": "system-ui, sans-serif", "size": 11, "color": INK},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.02},
        "showlegend": any(series.name for series in figure.series),
        "hoverlabel": {"namelength": -1, "align": "left"},
        "barmode": "overlay",
    }
    if figure.is_kiviat:
        rings = {
            "range": figure.y.limits,
            "tickvals": [-1, 0, 1],
            "showticklabels": False,
            "showline": False,
            "ticks": "",
        }
        layout["polar"] = {
            "radialaxis": rings,
            "angularaxis": {"type": "category", "rotation": 90, "direction": "clockwise", "tickfont": {"size": 9}},
        }
        layout["margin"] = {"l": 105, "r": 105, "t": 24, "b": 24}
    else:
        layout |= {"xaxis": _axis(figure.x), "yaxis": _axis(figure.y)}
        if figure.y.title == figure.title:  # the page has it as a heading
            del layout["yaxis"]["title"]
        if any(series.style == "bands" for series in figure.series):
            layout["yaxis2"] = {"range": [0, 1], "visible": False, "fixedrange": True}
            if figure.y.title:
                layout["yaxis"] |= {"overlaying": "y2", "tickmode": "auto"}
    return {"name": figure.name, "data": [_trace(series, figure) for series in figure.series], "layout": layout}
