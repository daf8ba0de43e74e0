"""The causes to which the time of a piece of code is put down. They are finer than those of a whole run."""

from collections.abc import Mapping

DEPENDENCES = "dependences"
BRANCHES = "branches"
FETCH = "fetch"
L2 = "l2"
L3 = "l3"
MEMORY = "memory"
TLB = "tlb"
KERNEL = "kernel"

# Their names are keys in results. These are the words for people.
CODE_CAUSES = {
    DEPENDENCES: "instructions and dependences",
    BRANCHES: "branches",
    FETCH: "code fetch",
    L2: "data from the L2 cache",
    L3: "data from the L3 cache",
    MEMORY: "data from memory",
    TLB: "TLB misses",
    KERNEL: "kernel work",
}
SHORT_TITLES = {cause: cause for cause in CODE_CAUSES} | {L2: "L2", L3: "L3", TLB: "TLB"}

_LEAST_SHOWN_SHARE = 0.1


def causes_text(shares: Mapping[str, float]) -> str:
    """Returns the causes with a notable share, the largest first: `L3 71%, branches 20%`."""
    notable = [cause for cause in shares if shares[cause] >= _LEAST_SHOWN_SHARE]
    notable.sort(key=lambda cause: -shares[cause])
    return ", ".join(f"{SHORT_TITLES[cause]} {shares[cause]:.0%}" for cause in notable)
