"""How results look at Python's prompt and in notebooks."""

from abc import ABC, abstractmethod
from html import escape
from typing import TYPE_CHECKING, TypeVar

from .caveats import MOST_SHOWN, gravest_first

if TYPE_CHECKING:
    import pandas as pd

_ROWS_SHOWN = 10
_COLUMNS_SHOWN = 16
_LONGEST_SUMMARY = 200  # characters; a C++ function's name may have thousands

_Record = TypeVar("_Record")


class ShownAsTable(ABC):
    """Gives a result a `repr` of one line, and in notebooks the top of its table. A dataclass needs `repr=False`."""

    @abstractmethod
    def _summary(self) -> str:
        """Returns the result in one line."""

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame":
        """Returns the result as a table."""

    def _shown_frame(self) -> "pd.DataFrame":
        return self.to_frame()

    def __repr__(self) -> str:
        summary = self._summary()
        if len(summary) > _LONGEST_SUMMARY:
            summary = f"{summary[:_LONGEST_SUMMARY]}..."
        return f"<{type(self).__name__} {summary}>"

    def _repr_html_(self) -> str:
        frame = self._shown_frame()
        table = frame.head(_ROWS_SHOWN).to_html(max_cols=_COLUMNS_SHOWN, float_format="{:.4g}".format, na_rep="")
        parts = [f"<p>{escape(repr(self)[1:-1])}</p>", table]
        if len(frame) > _ROWS_SHOWN:
            parts.append(f"<p>The first {_ROWS_SHOWN} of {len(frame):,} rows; <code>to_frame()</code> has all.</p>")
        warnings = gravest_first(getattr(self, "warnings", ()))
        parts += [f"<p>Warning: {escape(warning)}</p>" for warning in warnings[:MOST_SHOWN]]
        if len(warnings) > MOST_SHOWN:
            parts.append(f"<p><code>warnings</code> has {len(warnings) - MOST_SHOWN} more.</p>")
        # Without these classes, a notebook would typeset what lies between two dollar signs in a name.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Listing(ShownAsTable, list[_Record]):
    """A list of dataclasses that is too long to print."""

    def _summary(self) -> str:
        return f"of {len(self):,}" + (f"; the first is {self[0]!r}" if self else "")

    def to_frame(self) -> "pd.DataFrame":
        """Returns a table with a row for each."""
        import pandas as pd  # slow to import

        return pd.DataFrame([vars(record) for record in self])
