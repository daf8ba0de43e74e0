"""Writes the summary vectors of the suite's real programs to models/suites/, and tests the key characteristics.

It needs the profiles of a full `mica-phase calibrate`.
"""

from pathlib import Path

import numpy as np
import unseen_programs
from common import print_table, real_suite_profiles

from mica_phase.insight.gathering import summarise
from mica_phase.insight.selection import Fidelity, key_characteristics
from mica_phase.insight.space import Program, Space
from mica_phase.insight.suite_file import write_suite
from mica_phase.store.profile import open_profiles

PATH = Path(__file__).parents[1] / "models" / "suites" / "training.json"
KEY_COUNT, FOLDS = 8, 5


def held_out(choosers: list[Program], others: list[Program], count: int) -> tuple[float, float]:
    """The correlation on `others` of what `choosers` chose, and that of as many random characteristics."""
    space, random = Space.of(choosers), np.random.RandomState(0)
    fidelity = Fidelity(space, others)
    by_chance = [fidelity.of(random.permutation(len(space.columns))[:count]) for _ in range(200)]
    return fidelity.of(key_characteristics(space, choosers, count)), float(np.mean(by_chance))


def main() -> None:
    programs = summarise(real_suite_profiles())
    space = Space.of(programs)
    key = [space.columns[index].name for index in key_characteristics(space, programs, KEY_COUNT)]
    PATH.parent.mkdir(exist_ok=True)
    write_suite(PATH, programs, key)
    print(f"{len(programs)} programs, {len(space.columns)} characteristics, {len(space.variance_shares)} components")
    print(f"Key: {', '.join(key)}")

    families = np.random.RandomState(0).permutation(sorted({program.family for program in programs})).tolist()
    folds = [[p for p in programs if families.index(p.family) % FOLDS == fold] for fold in range(FOLDS)]
    unseen, rows = summarise(open_profiles(unseen_programs.profiles())), []
    for count in (4, KEY_COUNT, 12):
        results = np.array([held_out([p for p in programs if p not in fold], fold, count) for fold in folds])
        figures = (results[:, 0].mean(), results[:, 0].min(), results[:, 1].mean(), *held_out(programs, unseen, count))
        rows.append((count, *(f"{figure:.3f}" for figure in figures)))
    print_table(
        ("Characteristics", "Families left out", "Worst fold", "At random", "Unseen programs", "At random"), rows
    )


if __name__ == "__main__":
    main()
