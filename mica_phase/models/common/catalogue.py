"""Where model files are kept: those that ship with the package, and the user's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, wraps
from pathlib import Path
from typing import TypeVar

from mica_phase.base.atomic import check_output, make_folder
from mica_phase.base.path_type import StrPath
from mica_phase.system.installation import built_folder, home_folder

Model = TypeVar("Model")


@dataclass(frozen=True)
class Catalogue:
    """The model files of one sort. Each is named after its machine or its table."""

    folder: str  # within the package, and within the user's home for mica-phase

    def shipped_paths(self) -> dict[str, Path]:
        return _files_in(built_folder() / self.folder)

    def paths(self) -> dict[str, Path]:
        """Returns every file by its name. A user's file hides a shipped one of the same name."""
        return self.shipped_paths() | _files_in(home_folder() / self.folder)

    def destination(self, name: str, output: StrPath | None, force: bool) -> Path:
        """Returns where a new model goes, after checking that it can: to `output`, or else among the user's models."""
        if output is None:
            path = home_folder() / self.folder / f"{name}.json"
            make_folder(path.parent)
        else:
            path = Path(output)
        check_output(path, force)
        return path


MACHINE_MODELS = Catalogue("models")
SCORE_MODELS = Catalogue("models/scores")


def is_shipped(path: Path) -> bool:
    return path.is_relative_to(built_folder())


def once_if_shipped(read: Callable[[Path], Model]) -> Callable[[Path], Model]:
    """Makes a reader of models remember those that ship, which never change. One report asks for each many times."""
    read_once = cache(read)

    @wraps(read)
    def read_model(path: Path) -> Model:
        return read_once(path) if is_shipped(path) else read(path)

    return read_model


def matches(pattern: str, names: Iterable[str]) -> bool:
    """Whether the pattern is part of any of a machine's names, in any letter case. It may hold * and ?."""
    return any(fnmatchcase(name.lower(), f"*{pattern.lower()}*") for name in names)


def _files_in(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.json"))}
