"""How grave a warning is. Every warning is a string; these two kinds of string mark the ends of the scale."""

from collections.abc import Iterable, Mapping

MOST_SHOWN = 3  # more would not be read; the rest are shown on request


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
    """Returns each warning once, the gravest first. One that does not hold for all subjects names its own."""
    subjects_by_warning: dict[str, list[str]] = {}
    for subject, warnings in warnings_by_subject.items():
        for warning in dict.fromkeys(warnings):
            subjects_by_warning.setdefault(warning, []).append(subject)
    return gravest_first(
        warning if len(subjects) == len(warnings_by_subject) else about(", ".join(subjects), warning)
        for warning, subjects in subjects_by_warning.items()
    )
