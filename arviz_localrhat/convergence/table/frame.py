"""The DataFrame that `summary` returns: ArviZ's display, with the fit's findings beneath it."""

import dataclasses
import html
import importlib
import textwrap
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from .digits import shown
from .options import LEGACY, Rounding
from .writers import deliver, is_plain_text, write_html, write_text

#: The key of ``attrs`` whose lines say what is wrong with the fit as a whole.
FINDINGS = "findings"

_Base: Any = pd.DataFrame
if not LEGACY:
    _Base = getattr(importlib.import_module("arviz_stats.summary"), "SummaryDataFrame", _Base)


@dataclasses.dataclass(frozen=True, eq=False)
class Digits:
    """What a table of exact values needs to show them rounded, however it is cut or sorted."""

    #: (parameter, statistic): the values as they were computed.
    exact: pd.DataFrame
    rounding: Rounding
    #: Whether each statistic is a row of the table, and not a column.
    in_rows: bool = False
    #: The columns of the long format that hold coordinates.
    coordinates: tuple[Hashable, ...] = ()

    def cells(self, table: pd.DataFrame) -> np.ndarray:
        """Return the table as objects, with text for each statistic that is unchanged."""
        cells = table.to_numpy(object, copy=True)
        lines = cells if self.in_rows else cells.T
        statistics, labels = table.axes if self.in_rows else table.axes[::-1]
        if statistics.nlevels > 1 or labels.nlevels > 1:
            return cells
        numeric = np.flatnonzero(~labels.isin(self.coordinates))
        exact = dict(zip(self.exact.columns, self.exact.to_numpy().T, strict=True))
        source = self._rows_of(labels)[numeric]
        names = statistics.to_numpy(object)
        for statistic, computed in exact.items():
            at = np.flatnonzero(names == statistic)[:, None], numeric
            try:
                values = lines[at].astype(float)
            except (TypeError, ValueError):
                continue
            if not values.size or not _all_among(values.ravel(), computed):
                continue
            errors = None
            if f"mcse_{statistic}" in exact:
                errors = np.where(source < 0, np.nan, exact[f"mcse_{statistic}"][source])
            lines[at] = shown(str(statistic), values, errors, self.rounding)
        return cells

    def _rows_of(self, labels: pd.Index) -> np.ndarray:
        """Find each label in `exact`, or give -1."""
        if self.exact.index.equals(labels):
            return np.arange(len(labels))
        rows = {label: row for row, label in enumerate(self.exact.index)}
        return np.array([rows.get(label, -1) for label in labels], int)


class SummaryTable(_Base):
    """A DataFrame that shows ``attrs["findings"]`` beneath its rows.

    pandas carries ``attrs`` through slicing, sorting, copying and pickling.
    """

    _metadata = ["_digits"]  # noqa: RUF012
    _digits: Digits | None = None
    # ArviZ's class stores the text of every cell here. Without it, it leaves the display to us.
    _fmt_map = None

    @property
    def _constructor(self) -> type["SummaryTable"]:
        return SummaryTable

    def __finalize__(self, other: Any, method: str | None = None, **options: Any) -> "SummaryTable":
        table = super().__finalize__(other, method, **options)
        if method in ("concat", "merge"):
            # pandas keeps attrs only if all parts agree. Its versions name the parts differently.
            sides = [getattr(other, side) for side in ("left", "right") if hasattr(other, side)]
            parts = getattr(other, "input_objs", getattr(other, "objs", sides))
            texts = dict.fromkeys(part.attrs[FINDINGS] for part in parts if FINDINGS in part.attrs)
            if texts:
                table.attrs[FINDINGS] = "\n".join(texts)
        return table

    def transpose(self, *args: Any, **kwargs: Any) -> "SummaryTable":
        """Swap rows and columns, and keep the display."""
        table = super().transpose(*args, **kwargs)
        if self._digits:
            table._digits = dataclasses.replace(self._digits, in_rows=not self._digits.in_rows)
        return table

    def __repr__(self) -> str:
        if self._digits is None:
            return repr(pd.DataFrame(self)) + self._text_findings()
        return self.to_string()

    def _repr_html_(self) -> str | None:
        if not pd.get_option("display.notebook_repr_html"):
            return None
        if self._digits is None:
            markup = pd.DataFrame(self)._repr_html_() + self._html_findings()
        else:
            markup = self.to_html()
        # These classes stop notebooks from typesetting what lies between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'

    def to_string(self, buf: Any = None, *, encoding: str | None = None, **options: Any) -> Any:
        """Write the table as text, followed by the findings."""
        table = self._as_shown(options)
        plain = self._digits and not options and is_plain_text(table)
        text = write_text(table) if plain else table.to_string(**options)
        return deliver(text + self._text_findings(), buf, encoding)

    def to_html(self, buf: Any = None, *, encoding: str | None = None, **options: Any) -> Any:
        """Write the table as HTML, followed by the findings."""
        table = self._as_shown(options)
        plain = self._digits and not options and is_plain_text(table)
        markup = write_html(table) if plain else table.to_html(**options)
        return deliver(markup + self._html_findings(), buf, encoding)

    def to_markdown(self, buf: Any = None, **options: Any) -> Any:
        """Write the table as Markdown. Text that is returned ends with the findings."""
        text = pd.DataFrame(self).to_markdown(buf=buf, **options)
        return None if text is None else text + self._text_findings()

    def to_latex(self, *args: Any, **options: Any) -> Any:
        """Write the table as LaTeX, with the digits that it shows."""
        defaults = {"escape": True} if self._digits else {}
        return self._as_shown(options).to_latex(*args, **defaults | options)

    @property
    def style(self) -> Any:
        """A pandas Styler, with the findings as its caption."""
        styler = super().style
        lines = "<br>".join(map(html.escape, self._findings()))
        return styler.set_caption(lines) if lines else styler

    def _as_shown(self, options: dict[str, Any]) -> pd.DataFrame:
        table = pd.DataFrame(self)
        if self._digits is None or {"float_format", "formatters"} & options.keys():
            return table
        return pd.DataFrame(self._digits.cells(table), table.index, table.columns, dtype=object)

    def _findings(self) -> list[str]:
        return str(self.attrs.get(FINDINGS, "")).splitlines()

    def _text_findings(self) -> str:
        wrapper = textwrap.TextWrapper(100, subsequent_indent="  ", break_on_hyphens=False)
        text = "\n".join(map(wrapper.fill, self._findings()))
        return f"\n\n{text}" if text else ""

    def _html_findings(self) -> str:
        lines = list(map(html.escape, self._findings()))
        if not lines:
            return ""
        lines[0] = f"<strong>{lines[0]}</strong>"
        style = "border-left:4px solid #c0392b;padding-left:0.6em"
        return f'\n<p style="{style}">{"<br>".join(lines)}</p>'


def _all_among(values: np.ndarray, computed: np.ndarray) -> bool:
    if np.array_equal(values, computed, equal_nan=True):
        return True
    return bool(np.isin(values[~np.isnan(values)], computed).all())
