"""What works on this machine, and how to mend what does not. Each part is really tried.

Whatever needs the native core is imported inside a function, since `doctor` must run where that was not built.
"""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from subprocess import DEVNULL

from mica_phase.base.errors import MicaPhaseError, reason
from mica_phase.capture.engines import BUILT_IN_ENGINE, ENGINES
from mica_phase.models.calibrated.catalogue import machines
from mica_phase.system.installation import home_folder, native_module_path


@dataclass(frozen=True)
class Check:
    """The result of trying one part of mica-phase.

    Attributes
    ----------
    name : str
        The part that was tried, such as "valgrind engine".
    ok : bool
        Whether it works.
    required : bool
        Whether profiling, measuring or training fails without it.
    detail : str
        What was found or, if the part does not work, the cause and the remedy.
    """

    name: str
    ok: bool
    required: bool
    detail: str


def doctor(*, self_test: bool = False) -> list[Check]:
    """Tries each part of mica-phase on this machine.

    Parameters
    ----------
    self_test : bool, default False
        Also profile programs whose counts are known, on every engine that works.

    Returns
    -------
    list of Check
        One for each part, except those that depend on a part that failed. All is well if every required check is ok.
    """
    native_core = _attempt("native core", _try_native_core, required=True)
    checks = [native_core]
    if native_core.ok:
        with tempfile.TemporaryDirectory(prefix="mica-phase-") as folder:
            checks += _check_native_parts(Path(folder), self_test)
    checks.append(_attempt("training", _try_training, required=True))
    checks.append(_attempt("models", _try_models, required=True))
    return checks


def _check_native_parts(folder: Path, self_test: bool) -> list[Check]:
    profiles = {engine: folder / f"{engine}.h5" for engine in ENGINES}
    engine_checks = {}
    for engine, output in profiles.items():
        engine_checks[engine] = _attempt(f"{engine} engine", partial(_try_engine, engine, output), required=False)
    working_engines = [engine for engine, check in engine_checks.items() if check.ok]
    if all(engine == BUILT_IN_ENGINE for engine in working_engines):  # there is no other to fall back on
        engine_checks[BUILT_IN_ENGINE] = replace(engine_checks[BUILT_IN_ENGINE], required=True)

    checks = list(engine_checks.values())
    checks.append(_attempt("hardware counters", _try_counters, required=False))
    if working_engines:
        checks.append(_attempt("markers", partial(_try_markers, profiles[working_engines[0]]), required=True))
    if self_test:
        for engine in working_engines:
            checks += _self_test(engine)
    return checks


def _attempt(name: str, trial: Callable[[], str], *, required: bool) -> Check:
    """Returns the check of a trial, which either returns what it found or raises an error with the remedy."""
    try:
        return Check(name, ok=True, required=required, detail=trial())
    except MicaPhaseError as error:
        return Check(name, ok=False, required=required, detail=str(error))


def _try_native_core() -> str:
    return str(native_module_path())


def _try_engine(engine: str, output: Path) -> str:
    from mica_phase.capture.run import profile

    result = profile(["true"], output, engine=engine, stdin=DEVNULL, stderr=DEVNULL)
    if result.exit_status or not result.complete:
        cause = "; ".join(result.warnings) or result.exit_status
        raise MicaPhaseError(f"even `true` fails under it: {cause}")
    parts = ["profiles a program"]
    if hidden := result.facts.hidden_features:
        parts.append(f"hides {', '.join(hidden)} from it")
    if description := ENGINES[engine].describe():
        parts.append(description)
    return "; ".join(parts)


def _try_counters() -> str:
    from mica_phase.timing.counters import why_no_counters

    if obstacle := why_no_counters():
        raise MicaPhaseError(obstacle)
    return "count instructions and cycles, so `measure` uses them"


def _try_markers(profile: Path) -> str:
    from mica_phase.timing.measuring import measure

    measurement = measure(profile, ["true"], repeats=1, source="markers", stdin=DEVNULL)
    return f"time a native run; the clock runs at {measurement.clock_hz / 1e9:.2f} GHz"


def _self_test(engine: str) -> list[Check]:
    from mica_phase.capture.run import profile
    from mica_phase.capture.self_test import run_self_test, skipped_self_tests

    checks = []
    for name, fault in run_self_test(engine, profile).items():
        detail = fault or "gives the known answers"
        checks.append(Check(f"{engine}: {name}", ok=not fault, required=True, detail=detail))
    for name, extension in skipped_self_tests().items():
        detail = f"skipped, since this CPU has no {extension.upper()}"
        checks.append(Check(f"{engine}: {name}", ok=False, required=False, detail=detail))
    return checks


def _try_training() -> str:
    try:
        lightgbm = import_module("lightgbm")
    except (ImportError, OSError) as error:
        raise MicaPhaseError(f"LightGBM does not load: {reason(error)}; run `apt install libgomp1`") from error
    return f"LightGBM {lightgbm.__version__}"


def _try_models() -> str:
    home = home_folder()
    nearest_existing = next(folder for folder in (home, *home.parents) if folder.exists())
    if not nearest_existing.is_dir() or not os.access(nearest_existing, os.W_OK):
        raise MicaPhaseError(f"cannot write to {home}; set MICA_PHASE_HOME to a folder of yours")
    return f"{len(machines())} found; your own go to {home}"
