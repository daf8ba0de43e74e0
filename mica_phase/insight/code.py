"""Which code each interval ran: as coordinates, and as a place that a simulator can find."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from mica_phase.base.types import Floats, Integers
from mica_phase.store.block_vectors import BlockVectors
from mica_phase.store.profile import Profile

# Block vectors are hashed into this many sums, so that clustering costs the same however much code ran.
_DIMENSIONS = 64
# Each block goes into this many of the sums. With one, two hot loops would get the same point once in 128 times.
_SUMS_PER_BLOCK = 8


@dataclass(frozen=True)
class Place:
    """A moment in a thread's run: the `hits`-th time that it comes to the instruction at `offset` in `file`.

    Attributes
    ----------
    file : str
        The path of the file that holds the instruction. Empty for generated code.
    offset : int
        The instruction's offset in that file. For generated code, its address.
    hits : int
        Which execution of the instruction is meant, counted from 1.
    """

    file: str
    offset: int
    hits: int


class ExecutedCode:
    """The block vectors of a profile that has them. A vector whose row is -1 belongs to no interval."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._vectors = BlockVectors(profile.path)
        self._blocks = self._vectors.blocks
        self._row_of_vector = self._vectors.vectors["row"]

    def coordinates(self) -> Floats:
        """Returns a point for each interval: the square roots of its blocks' shares, hashed into a few sums.

        Each point has a length of about 1, so intervals with no code in common lie about 1.4 apart.
        """
        projection = _random_projection(self._blocks["instructions"])
        points = np.zeros((len(self._profile), _DIMENSIONS))
        for indexes, executions in self._vectors.slabs():
            rows = self._row_of_vector[indexes]
            has_row = rows >= 0
            projected = (executions.sqrt() @ projection).toarray()
            points[rows[has_row]] = projected[has_row]
        instructions = np.maximum(self._profile.intervals["instructions"], 1)
        return points / np.sqrt(instructions)[:, None]

    def start_places(self, rows: Integers) -> list[Place]:
        """Returns the place of the first instruction of each of these intervals."""
        wanted = np.array([np.flatnonzero(self._row_of_vector == row)[0] for row in rows])
        first_blocks = np.array([vector.block[vector.first.argmin()] for vector in self._vectors.read(wanted)])
        files = self._blocks["file"][first_blocks]
        offsets = self._blocks["offset"][first_blocks]
        hits = 1 + self._executions_before(wanted, files, offsets)
        paths = self._vectors.files["path"][files]
        return [
            Place(file=path, offset=offset, hits=hit)
            for path, offset, hit in zip(paths.tolist(), offsets.tolist(), hits.tolist(), strict=True)
        ]

    def _executions_before(self, wanted: Integers, files: Integers, offsets: Integers) -> Integers:
        """Counts, for each wanted vector, how often its thread had run the instruction at a file's offset before it."""
        # Blocks overlap, so every block that holds the instruction counts.
        bytes_into_block = offsets - self._blocks["offset"][:, None]
        is_same_file = self._blocks["file"][:, None] == files
        is_inside = (bytes_into_block >= 0) & (bytes_into_block < self._blocks["bytes"][:, None])
        holds_instruction = csr_array(is_same_file & is_inside, dtype=np.int64)

        streams = self._vectors.vectors["stream"]
        starts = self._vectors.vectors["start"]
        totals = np.zeros(len(wanted), np.int64)
        for indexes, executions in self._vectors.slabs():
            is_same_thread = streams[indexes, None] == streams[wanted]
            is_earlier = starts[indexes, None] < starts[wanted]
            hits = (executions @ holds_instruction).toarray()
            totals += hits.sum(axis=0, where=is_same_thread & is_earlier)
        return totals


def _random_projection(block_lengths: Integers) -> csr_array:
    """Returns a matrix with a row for each block, whose squared length is the block's number of instructions."""
    block_count = len(block_lengths)
    shape = (block_count, _SUMS_PER_BLOCK)
    random = np.random.RandomState(0)
    # The sums are in equal groups, and a block goes into one sum of each, so never twice into the same.
    group_size = _DIMENSIONS // _SUMS_PER_BLOCK
    sums = group_size * np.arange(_SUMS_PER_BLOCK) + random.randint(group_size, size=shape)
    factors = random.choice([-1.0, 1.0], shape) * np.sqrt(block_lengths / _SUMS_PER_BLOCK)[:, None]
    blocks = np.repeat(np.arange(block_count), _SUMS_PER_BLOCK)
    return csr_array((factors.ravel(), (blocks, sums.ravel())), shape=(block_count, _DIMENSIONS))
