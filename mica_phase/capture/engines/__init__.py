"""The registry of engines. An engine runs a program with our front end inside it, which writes the event stream.

To add one, write a module in this folder with an `Engine` record, and list it in `ENGINES`.
"""

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.registry import Registry

from .record import Engine

# In the order in which `--help` and `doctor` list them.
ENGINES: Registry[Engine] = Registry(
    __name__,
    {
        "valgrind": "valgrind:ENGINE",
        "dynamorio": "dynamorio:ENGINE",
        "qemu": "qemu:ENGINE",
        "pin": "pin:ENGINE",
    },
)

# This one is built with the package, so the user has nothing more to install.
BUILT_IN_ENGINE = "valgrind"

# This one runs the programs of other instruction sets.
EMULATOR = "qemu"

# In place of a name: capture/engine_choice.py chooses.
AUTO_ENGINE = "auto"


def engine_named(name: str) -> Engine:
    """Returns the record of an engine, whether or not the engine works on this machine."""
    if name not in ENGINES:
        raise MicaPhaseError(f"there is no engine named {name!r}; choose one of {', '.join(ENGINES)}")
    return ENGINES[name]
