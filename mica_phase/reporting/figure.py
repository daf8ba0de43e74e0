"""A figure, described once for both the page and the files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mica_phase.base.types import Floats

Numbers = Sequence[float] | Floats

GREY = "#a0a4ab"  # for what is only background, such as the suite
INK = "#1c2128"  # the colour of the page's text

# Phases are drawn behind lines, which must stay legible.
BAND_OPACITY = 0.35
# Appended to a colour, it makes the inside of a kiviat diagram translucent.
KIVIAT_FILL_ALPHA = "44"
# The rings of a kiviat diagram: the mean, and one standard deviation to each side.
KIVIAT_RINGS = (-1, 0, 1)

# Paul Tol's muted and vibrant colours, which people with colour blindness can tell apart.
_PALETTE = (
    "#0077bb",
    "#ee7733",
    "#009988",
    "#cc3311",
    "#aa4499",
    "#ddcc77",
    "#33bbee",
    "#117733",
    "#882255",
    "#999933",
)


class _Shade(NamedTuple):
    """A change to each of red, green and blue."""

    factor: float
    offset: int


# Once the palette is used up, it comes again darker, and then lighter.
_SHADES = (_Shade(factor=1, offset=0), _Shade(factor=0.5, offset=0), _Shade(factor=0.55, offset=110))


def colour(number: int) -> str:
    """Returns the colour of the phase or program with this number, as `#rrggbb`."""
    repeat, index = divmod(number, len(_PALETTE))
    shade = _SHADES[repeat % len(_SHADES)]
    levels = bytes.fromhex(_PALETTE[index].removeprefix("#"))
    shaded = bytes(int(level * shade.factor + shade.offset) for level in levels)
    return f"#{shaded.hex()}"


class Ranges(NamedTuple):
    """The ends of each point's error bar."""

    low: Numbers
    high: Numbers


@dataclass(frozen=True, kw_only=True)
class Series:
    """Points that are drawn alike. NaN leaves a gap.

    "bands" are the stretches from each `x` to its `y`, over the whole height. A "kiviat" is a polygon with a corner on
    each spoke `x`, at the radius `y`. "segments" are a line with a tick at each point.
    """

    style: Literal["line", "dashes", "segments", "points", "bands", "kiviat"]
    colour: str
    x: Numbers
    y: Numbers
    name: str = ""  # without one, it is not in the legend
    notes: Sequence[str] = ()  # one for each point, shown on hover
    x_ranges: Ranges | None = None


@dataclass(frozen=True)
class Axis:
    title: str = ""
    log: bool = False
    limits: tuple[float, float] | None = None
    names: Sequence[str] = ()  # of the positions 0, 1, 2 and so on; they may have several lines
    ticks: Numbers = ()  # where it has labels, if the usual places will not do
    tick_labels: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Figure:
    name: str  # of its file, and unique in a report
    title: str
    series: Sequence[Series]
    x: Axis
    y: Axis
    caption: str = ""
    height: int = 320  # in pixels
    narrow: bool = False  # several fit side by side

    @property
    def is_kiviat(self) -> bool:
        return any(series.style == "kiviat" for series in self.series)
