"""The command line. Each command only calls the public function of the same name, and prints its result."""

import gc
import signal
import sys
from collections.abc import MutableMapping
from typing import cast

import click

from mica_phase.base.errors import MicaPhaseError, reason
from mica_phase.base.registry import Registry
from mica_phase.base.version import __version__

from .notices import print_notices
from .terminal import replace_closed_streams, say, verbose_option

# The modules of this package that each define a `command`.
_COMMAND_MODULES = (
    "attach",
    "calibrate",
    "campaign",
    "compare",
    "completion",
    "diff",
    "doctor",
    "evaluate",
    "export",
    "functions",
    "import_",
    "machines",
    "measure",
    "phases",
    "predict",
    "profile",
    "rank",
    "report",
    "show",
    "train",
)
_NEVER_WARN = ("completion", "doctor")
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Commands(Registry[click.Command]):
    """The commands by name. Each is imported only when it is run, or listed in the help."""

    def __init__(self) -> None:
        super().__init__(__name__, {module.removesuffix("_"): f"{module}:command" for module in _COMMAND_MODULES})
        self._loaded: dict[str, click.Command] = {}

    def __getitem__(self, name: str) -> click.Command:
        if name not in self._loaded:
            command = super().__getitem__(name)
            self._loaded[name] = command if name in _NEVER_WARN else verbose_option(command)
        return self._loaded[name]


@click.group(
    commands=cast(MutableMapping[str, click.Command], _Commands()),  # click changes it only in `add_command`
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="mica-phase")
def commands() -> None:
    """How fast will my program run on a machine I don't have, and why?

    \b
      mica-phase profile -o app.h5 -- ./app ARGS
      mica-phase rank app.h5
      mica-phase predict app.h5 --machine NAME
    """


def main() -> None:
    """Runs a command. This is the one place where errors become messages and exit statuses."""
    # Imports make many objects and no garbage. Looking through them again and again takes a tenth of a short command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    replace_closed_streams()
    print_notices()
    try:
        sys.exit(commands.main(prog_name="mica-phase", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        command_path = error.ctx.command_path if error.ctx else "mica-phase"
        say(f"error: {error.format_message()} See `{command_path} --help`.")
        sys.exit(error.exit_code)
    except MicaPhaseError as error:
        say(f"error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"error: {error.filename}: {reason(error)}" if error.filename else f"error: {reason(error)}")
        sys.exit(1)
    except MemoryError:
        say("error: out of memory; use longer intervals or fewer profiles")
        sys.exit(1)
    except (click.Abort, KeyboardInterrupt):
        say("interrupted")
        sys.exit(128 + signal.SIGINT)  # as a shell reports death by this signal
    finally:
        gc.freeze()  # or Python would look through them all once more as it ends
