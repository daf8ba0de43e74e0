"""Fills in the intervals that a sampled run only counted, from the analysed ones that are most like them."""

from collections.abc import Mapping

import numpy as np

from ..columns import Floats, Integers, Mask
from ..distances import nearest

# pintool/core/sampler.cpp writes these notes after each row's counts.
_NOTES, _ANALYSED, _FRESH_PAGES = "sampling_", "sampling_analysed", "sampling_fresh_pages"
_SIGNATURE, _SIGNATURE_SCALE = "sampling_signature_", 1 << 20
# These follow from the blocks that ran, so every row has them exactly.
_EXACT = ("with_", "kind_", "trait_", "group_", "code_", "new_code_")
_NEIGHBOURS = 6
_UNRELATED, _NOTABLE_SHARE = 0.7, 0.03
_SAME = 0.02  # a distance between signatures below which nearer is no better


def is_sampled(counts: Mapping[str, Integers]) -> bool:
    return _ANALYSED in counts


def estimate(noted: Mapping[str, Integers], instructions: Integers) -> tuple[dict[str, Integers], Integers, list[str]]:
    """The counts of all rows, which rows are estimates, and any warning."""
    counts = {name: values for name, values in noted.items() if not name.startswith(_NOTES)}
    analysed, warnings = noted[_ANALYSED] > 0, []
    if not analysed.all():
        if not analysed.any():
            raise ValueError("the run ended before an interval was analysed in full")
        if "new_data_pages" in counts:
            _count_pages_exactly(counts, noted[_FRESH_PAGES], analysed)
        signatures = np.column_stack([v for name, v in noted.items() if name.startswith(_SIGNATURE)]) / _SIGNATURE_SCALE
        samples, weights, gaps = _likest(signatures, analysed, instructions)
        if (share := instructions[~analysed] @ (gaps >= _UNRELATED) / instructions.sum()) >= _NOTABLE_SHARE:
            warnings.append(
                f"{share:.0%} of the run is unlike any interval that was analysed, so its estimates may be far off; "
                "profile it without --sample"
            )
        for name, values in counts.items():
            if not name.startswith((*_EXACT, "new_data_", "warm_data_pages")):
                values[~analysed] = np.rint((values[samples] * weights).sum(axis=1))
    return counts, (~analysed).astype(np.int64), warnings


def _likest(signatures: Floats, analysed: Mask, instructions: Integers) -> tuple[Integers, Floats, Floats]:
    """For each counted row: some analysed ones, what to multiply their counts by, and how far the nearest is."""
    rows = np.flatnonzero(analysed)
    distances, indexes = nearest(signatures[~analysed], signatures[rows], _NEIGHBOURS)
    samples = rows[indexes]
    weights = instructions[samples] / (distances + _SAME) ** 4
    shares = weights / weights.sum(axis=1, keepdims=True)
    return samples, shares * instructions[~analysed, None] / instructions[samples], distances.min(axis=1)


def _count_pages_exactly(counts: dict[str, Integers], fresh: Integers, analysed: Mask) -> None:
    """To the analyses, data is new whenever they have not seen it. Only the pages were watched all along."""
    seen_pages, seen_blocks = (counts[name][analysed].sum() for name in ("new_data_pages", "new_data_blocks"))
    counts["new_data_pages"], counts["warm_data_pages"] = fresh, np.zeros_like(fresh)
    counts["new_data_blocks"] = np.rint(fresh * seen_blocks / max(seen_pages, 1)).astype(np.int64)
