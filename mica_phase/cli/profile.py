"""The command `mica-phase profile`."""

import os
from typing import Any

import click
from click.core import ParameterSource

import mica_phase as api
from mica_phase.base.caveats import Grave
from mica_phase.base.units import format_count, plural
from mica_phase.capture.engines import AUTO_ENGINE, ENGINES
from mica_phase.schema.settings import ANALYSES, DEFINITIONS

from .measure import describe, machine_option, prepare_option, repeats_option, source_option
from .server_options import SERVER_OPTIONS, server_options
from .terminal import PATH, print_json, quiet_option, say, status_line, warn

# The options that go to `measure`.
_TIMING_OPTIONS = ("machine", "repeats", "prepare", "source")

# The options that a trace does not take. Only a --config file can set `append_pid`.
_PROGRAM_OPTIONS = ("engine", "sysroot", "stop", "regions", "sample", "groups", "append_pid", "paused", *SERVER_OPTIONS)


@click.command("profile", context_settings={"allow_interspersed_args": False})
@click.argument("program", nargs=-1, type=PATH, metavar="-- PROGRAM [ARGS]...")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="The profile to write.  [default: PROGRAM.h5]")
@click.option("--interval", default="10M", show_default=True, metavar="N|full", help="Instructions per row.")
@click.option("--measure", is_flag=True, help="Then run the program natively, to measure its IPC here.")
@machine_option
@repeats_option
@prepare_option
@source_option
@click.option(
    "--engine",
    type=click.Choice([AUTO_ENGINE, *ENGINES]),
    default=AUTO_ENGINE,
    help="By default QEMU for AArch64 and RISC-V. For x86-64, DynamoRIO if it works here, and otherwise Valgrind.",
)
@click.option(
    "--sysroot",
    type=PATH,
    metavar="DIR",
    help="An emulated program's libraries.  [default: a folder above it, or the cross toolchain's]",
)
@click.option("--trace", type=PATH, metavar="FILE", help="Read a text trace instead of running a program.")
@click.option(
    "--analyses",
    metavar="LIST",
    help=f"Any of {', '.join(ANALYSES)}; characteristics; key; or predict, for just what the shipped models need.  "
    "[default: all]",
)
@click.option("--definitions", type=click.Choice(DEFINITIONS), default="default", help="mica: MICA 1.0's arithmetic.")
@click.option("--config", type=PATH, metavar="FILE", help="Take options from MICA's mica.conf.")
@click.option(
    "--groups", type=PATH, metavar="FILE|mica", help="Also count these groups of instructions, in MICA's format."
)
@click.option("--skip", default="0", metavar="N", help="Leave out the first N instructions.")
@click.option("--limit", metavar="N", help="Analyse at most N instructions.")
@click.option("--stop", is_flag=True, help="End the program at the limit.")
@click.option("--sample", is_flag=True, help="For long runs: analyse a few intervals of each phase, estimate the rest.")
@click.option("--regions/--no-regions", default=None, help="Obey the marks of mica_phase.h.  [default: if it has any]")
@server_options
@click.option("--paused", is_flag=True, help="Analyse only from each SIGUSR1 to the next SIGUSR2 that we get.")
@click.option("--block-size", default=64, show_default=True, metavar="BYTES")
@click.option("--page-size", default=4096, show_default=True, metavar="BYTES")
@click.option("--ilp-windows", default="32,64,128,256", show_default=True, metavar="LIST")
@click.option("--force", is_flag=True, help="Replace an existing profile.")
@quiet_option
@click.option("--json", "as_json", is_flag=True, help="Print what `show --json` would, after the program's output.")
def command(
    program: tuple[str, ...],
    output: str | None,
    trace: str | None,
    config: str | None,
    measure: bool,
    quiet: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Record a program's characteristics, interval by interval.

    The program keeps its standard input, output and error, and its exit status becomes ours. Every instruction
    in user mode is counted: those of the dynamic loader, of libraries and of child processes too.
    """
    _check_combination(program, trace, measure)
    _let_blas_threads_sleep()
    if config:
        for name, value in api.read_mica_config(config).items():
            if not _was_given(name):
                options[name] = value
    timing = {name: options.pop(name) for name in _TIMING_OPTIONS}
    timing |= {name: options[name] for name in SERVER_OPTIONS}
    output = output or _default_output(trace or program[0])
    if measure:
        # Imported only now, since they load NumPy and the native core.
        from mica_phase.system.program import find_program
        from mica_phase.timing.measuring import check_measure_options

        check_measure_options(timing["machine"], timing["repeats"], timing["source"])  # before the long part
        find_program(program).check_runs_natively()
    with status_line(quiet) as progress:
        if trace:
            settings = {name: value for name, value in options.items() if name not in _PROGRAM_OPTIONS}
            result = api.profile_trace(trace, output, progress=progress, **settings)
        else:
            result = api.profile(program, output, progress=progress, **options)
    if not quiet:
        say(written(result))
    warn(Grave(text) if text in result.untrusted else text for text in result.warnings)
    if result.untrusted:
        warn([f"{output} is marked as not to be trusted: the program did not run as it does natively"])
    if measure:
        _measure(output, program, timing, quiet)
    if as_json:
        print_json(api.show(output))
    return result.exit_status or 0


def written(profile: "api.Profile") -> str:
    """Returns the message that a profile has been written."""
    instructions = format_count(profile.instructions)
    return f"wrote {profile.path}: {instructions} instructions in {plural(len(profile), 'interval')}"


def _let_blas_threads_sleep() -> None:
    """Once NumPy is loaded, OpenBLAS's idle threads spin for a tenth of a second on the cores that the run needs."""
    if "OPENBLAS_THREAD_TIMEOUT" not in os.environ:
        # In cycles, as a power of two. `putenv` leaves out `os.environ`, which is what the program gets.
        os.putenv("OPENBLAS_THREAD_TIMEOUT", "4")


def _default_output(source: str) -> str:
    """Returns the name of the profile of a program or trace: its file name up to the first dot, with .h5."""
    stem, _, _ = os.path.basename(source).partition(".")
    return f"{stem or 'profile'}.h5"


def _was_given(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is ParameterSource.COMMANDLINE


def _check_combination(program: tuple[str, ...], trace: str | None, measure: bool) -> None:
    if bool(program) == bool(trace):
        raise click.UsageError("Give either a program, after --, or a --trace.")
    if trace:
        _refuse_options(("measure", *_PROGRAM_OPTIONS), "needs a program, not a --trace")
    if measure:
        _refuse_options(("paused",), "leaves the start to a signal, which --measure cannot repeat")
    else:
        _refuse_options(_TIMING_OPTIONS, "applies only with --measure")


def _refuse_options(options: tuple[str, ...], why: str) -> None:
    for option in options:
        if _was_given(option):
            raise click.UsageError(f"--{option.replace('_', '-')} {why}.")


def _measure(output: str, program: tuple[str, ...], timing: dict[str, Any], quiet: bool) -> None:
    """Measures the program. A failure is only a warning: the profile stands, and the exit status is the program's."""
    try:
        with status_line(quiet) as progress:
            measurement = api.measure(output, program, progress=progress, **timing)
    except api.MicaPhaseError as error:
        warn([f"{output} has no measurement: {error}"])
        return
    if not quiet:
        say(describe(measurement))
    warn(measurement.warnings)
