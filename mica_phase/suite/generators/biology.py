"""Sequencing reads and alignments."""

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from .lines import file_of_lines
from .problems import genome

_BASES = np.frombuffer(b"ACGT", np.uint8)
_READ_ERROR_RATE = 0.02
_MUTATION_RATE = 0.04  # along one branch of a tree


def _mutated(random: RandomState, sequence: NDArray[np.uint8], rate: float) -> NDArray[np.uint8]:
    return np.where(random.random_sample(len(sequence)) < rate, random.choice(_BASES, len(sequence)), sequence)


def reads(random: RandomState, bases: int, count: int, length: int) -> bytes:
    """Returns reads in the FASTQ format, of the `genome` that has the same seed and number of bases."""
    sequence = np.frombuffer(b"".join(genome(random, bases).splitlines()[1:]), np.uint8)
    lines = []
    for number, start in enumerate(random.randint(bases - length, size=count).tolist()):
        read = _mutated(random, sequence[start : start + length], _READ_ERROR_RATE)
        qualities = random.randint(ord("5"), ord("J"), length).astype(np.uint8)
        lines += [f"@read{number}", read.tobytes().decode(), "+", qualities.tobytes().decode()]
    return file_of_lines(lines)


def aligned_genes(random: RandomState, species: int, length: int) -> bytes:
    """Returns one gene of several species in the FASTA format. Each species descends from an earlier one."""
    genes = [random.choice(_BASES, length)]
    while len(genes) < species:
        genes.append(_mutated(random, genes[random.randint(len(genes))], _MUTATION_RATE))
    return file_of_lines(f">species{number}\n{gene.tobytes().decode()}" for number, gene in enumerate(genes))
