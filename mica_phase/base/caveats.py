"""How grave a warning is. Every warning is a string; these two kinds of string mark the ends of the scale."""

import re
from collections.abc import Iterable, Mapping, Sequence

MOST_SHOWN = 3  # more would not be read; the rest are shown on request

_LEADING_SHARES = re.compile(r"^(\d+)%(?: to (\d+)%)?")


class Grave(str):
    """A warning that the result may be wrong, or is about something else than the user thinks."""


class Minor(str):
    """A warning of something that the result allows for, or that changes it little."""


def gravest_first(warnings: Iterable[str]) -> tuple[str, ...]:
    """Returns each warning once. Those that are equally grave keep their order."""
    once = dict.fromkeys(warnings)
    return tuple(sorted(once, key=lambda warning: (not isinstance(warning, Grave), isinstance(warning, Minor))))


def about(subject: str, warning: str) -> str:
    """Returns an equally grave warning that says what it is about."""
    return type(warning)(f"{subject}: {warning}")


def merged(warnings_by_subject: Mapping[str, Iterable[str]]) -> tuple[str, ...]:
    """Returns each warning once, the gravest first. One that does not hold for all subjects names its own.

    Warnings that differ only in the share that they start with become one, which starts with the range of those.
    """
    alike: dict[str, dict[str, str]] = {}  # by the words after the share, and then by subject
    for subject, warnings in warnings_by_subject.items():
        for warning in warnings:
            words = _LEADING_SHARES.sub("", warning)
            # One subject's own warnings are about different things, even if they are worded alike.
            is_taken = alike.get(words, {}).get(subject, warning) != warning
            alike.setdefault(warning if is_taken else words, {})[subject] = warning
    found = []
    for by_subject in alike.values():
        warning = _with_range_of_shares(list(by_subject.values()))
        found.append(warning if len(by_subject) == len(warnings_by_subject) else about(", ".join(by_subject), warning))
    return gravest_first(found)


def _with_range_of_shares(warnings: Sequence[str]) -> str:
    first = warnings[0]
    matches = filter(None, map(_LEADING_SHARES.match, warnings))
    shares = {int(share) for match in matches for share in match.groups() if share}
    if len(shares) < 2:
        return first
    return type(first)(_LEADING_SHARES.sub(f"{min(shares)}% to {max(shares)}%", first))
