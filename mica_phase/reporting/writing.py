"""Writes a report: one HTML file that needs no network, and its figures as files."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from mica_phase.base import units
from mica_phase.base.atomic import check_output, make_folder, replacing
from mica_phase.base.caveats import MOST_SHOWN, Minor
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.path_type import StrPath
from mica_phase.base.version import __version__
from mica_phase.models.scored.filters import listed
from mica_phase.models.scored.prices import Prices
from mica_phase.schema.code_causes import causes_text
from mica_phase.store.profile import Profiles, check_not_a_profile, open_profiles

from . import FIGURE_FORMATS
from .contents import Contents, collect
from .figure import Figure, colour
from .for_plotly import json_numbers, to_plotly
from .instance_table import TEXT_COLUMNS
from .run_charts import explain

# Each profile adds some twenty figures to the page.
_MOST_PROFILES = 50


def report(
    profiles: Profiles,
    output: StrPath,
    *,
    machines: str | Iterable[str] = (),
    suite: Profiles | None = None,
    figures: StrPath | None = None,
    figure_format: str = "svg",
    force: bool = False,
    vendor: str | Iterable[str] = (),
    architecture: str | None = None,
    pattern: str = "",
    vcpus: int | str | None = None,
    memory: float | str | None = None,
    copies: bool = False,
    prices: Prices | None = None,
    region: str | Iterable[str] = (),
    spot: bool = False,
) -> list[str]:
    """Writes one HTML page on some runs: the instance to rent, phases, characteristics, predictions and a comparison.

    Parameters
    ----------
    profiles : path, Profile, or iterable of those
        The runs: 1 to 50.
    output : path
        The HTML file to write.
    machines : str or iterable of str, optional
        The machines to predict for. By default, the measured ones that have a model; failing that this one; and
        failing that any.
    suite : path, Profile, or iterable of those, optional
        The profiles to compare with, or folders of them. By default, the training suite.
    figures : path, optional
        A folder in which to save each figure as a file too.
    figure_format : {"svg", "pdf"}, default "svg"
        The format of those files.
    force : bool, default False
        Replace files that exist.
    vendor, architecture, pattern, vcpus, memory, copies, prices, region, spot
        What the recommendation is chosen from, and by what, as for `rank`.

    Returns
    -------
    list of str
        The warnings that the page lists, each once and the gravest first.
    """
    if figure_format not in FIGURE_FORMATS:
        raise MicaPhaseError(f"figures cannot be saved as {figure_format!r}; choose {' or '.join(FIGURE_FORMATS)}")
    opened = open_profiles(profiles)
    if not 1 <= len(opened) <= _MOST_PROFILES:
        raise MicaPhaseError(f"a report takes 1 to {_MOST_PROFILES} profiles; `mica-phase compare` takes more")
    path = Path(output)
    check_not_a_profile(path, opened)
    check_output(path, force)

    machine_names = [machines] if isinstance(machines, str) else list(machines)
    choices: dict[str, Any] = {
        "vendor": listed(vendor),
        "architecture": architecture,
        "pattern": pattern,
        "copies": copies,
    }
    choices |= {"vcpus": vcpus, "memory": memory, "prices": prices, "region": listed(region), "spot": spot}
    given = {name: value for name, value in choices.items() if value or (name == "prices" and value is not None)}
    contents = collect(opened, machine_names, suite, given)
    if figures is not None:
        save_figures(contents.figures(), Path(figures), figure_format, force)
    with replacing(path) as temporary:
        temporary.write_text(_page(contents), encoding="utf-8", errors="replace")
    return contents.notes()


def save_figures(figures: Iterable[Figure], folder: Path, suffix: str, force: bool) -> None:
    from .for_paper import save  # matplotlib is slow to import, and the page does not need it

    make_folder(folder)
    figure_of_path = {folder / f"{figure.name}.{suffix}": figure for figure in figures}
    for path in figure_of_path:
        check_output(path, force)
    for path, figure in figure_of_path.items():
        save(figure, path)


def _page(contents: Contents) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "causes": causes_text,
        "colour": colour,
        "count": units.format_count,
        "explain": explain,
        "percent": units.format_share,
        "name": units.cut_name,
        "plural": units.plural,
        "seconds": units.format_seconds,
    }
    environment.tests["minor"] = lambda warning: isinstance(warning, Minor)
    environment.globals["most_warnings"] = MOST_SHOWN
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html").render(
        sections=contents.sections,
        comparison=contents.comparison,
        data=_script_data(contents),
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        time_range=units.format_seconds_range,
        time_unit=units.unit_of_seconds,
        text_columns=TEXT_COLUMNS,
        version=__version__,
    )


def _script_data(contents: Contents) -> dict[str, Any]:
    """Returns what report.js draws: the figures, and each run's characteristics over time."""
    runs = []
    for section in contents.sections:
        values = {name: json_numbers(steps) for name, steps in section.step_values.items()}
        runs.append({"edges": json_numbers(section.step_edges), "values": values})
    return {"figures": [to_plotly(figure) for figure in contents.figures()], "runs": runs}
