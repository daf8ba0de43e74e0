"""Writes the summary vectors of the suite's real programs to models/suites/, and tests the key characteristics.

It needs the profiles of `mica-phase calibrate --full`.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import unseen_programs
from common import print_table, real_suite_profiles

from mica_phase.insight.comparison_set import summarise
from mica_phase.insight.program import Program
from mica_phase.insight.selection import KeyScorer, key_characteristics
from mica_phase.insight.space import Space
from mica_phase.insight.suite_file import write_suite
from mica_phase.models.common.folds import family_folds
from mica_phase.store.profile import open_profiles

PATH = Path(__file__).parents[1] / "models" / "suites" / "training.json"
KEY_COUNT = 8  # key characteristics that ship
TESTED_COUNTS = (4, KEY_COUNT, 12)
FOLDS = 5


class Correlations(NamedTuple):
    """With the distances in the whole space."""

    chosen: float  # of the key characteristics
    random: float  # of as many random ones


def held_out_correlations(training: list[Program], test: list[Program], count: int) -> Correlations:
    """Chooses `count` key characteristics on the training programs, and scores them on the test programs."""
    space = Space.fit(training)
    key = key_characteristics(space, training, count)
    scorer = KeyScorer(space, test)
    return Correlations(chosen=scorer.correlation(key), random=scorer.random_correlation(count))


def cross_validate(programs: list[Program], count: int) -> list[Correlations]:
    """Returns the correlations in each fold of families."""
    families = [program.family for program in programs]
    shuffled = np.random.RandomState(0).permutation(sorted(set(families))).tolist()
    results = []
    for fold in family_folds(families, FOLDS, tested=shuffled):
        training = [programs[index] for index in fold.train]
        test = [programs[index] for index in fold.test]
        results.append(held_out_correlations(training, test, count))
    return results


def ship(programs: list[Program]) -> None:
    space = Space.fit(programs)
    key = [space.columns[index].name for index in key_characteristics(space, programs, KEY_COUNT)]
    PATH.parent.mkdir(exist_ok=True)
    write_suite(PATH, programs, key)
    print(f"{len(programs)} programs, {len(space.columns)} characteristics, {len(space.variance_shares)} components")
    print(f"Key: {', '.join(key)}")


def print_correlations(programs: list[Program], unseen: list[Program]) -> None:
    rows = []
    for count in TESTED_COUNTS:
        folds = cross_validate(programs, count)
        on_unseen = held_out_correlations(programs, unseen, count)
        figures = (
            np.mean([fold.chosen for fold in folds]),
            min(fold.chosen for fold in folds),
            np.mean([fold.random for fold in folds]),
            on_unseen.chosen,
            on_unseen.random,
        )
        rows.append((count, *(f"{figure:.3f}" for figure in figures)))
    header = ("Characteristics", "Families left out", "Worst fold", "At random", "Unseen programs", "At random")
    print_table(header, rows)


def main() -> None:
    programs = summarise(real_suite_profiles())
    ship(programs)
    print_correlations(programs, summarise(open_profiles(unseen_programs.profiles())))


if __name__ == "__main__":
    main()
