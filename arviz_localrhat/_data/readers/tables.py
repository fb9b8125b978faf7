"""Tables with a row for each draw of each chain, and a column for each parameter."""

import functools
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._checks import listing
from ..group import Group
from ..statistics import STAN_COLUMNS
from .arrays import label_arrays
from .deferred import taken
from .source import Layout, Source, is_a

# In order of preference: a model may have a parameter called "draw", but none called "draw__".
_CHAIN_NAMES = ("chain__", ".chain", "chain")
_DRAW_NAMES = ("iter__", ".iteration", "draw__", ".draw", "draw", "iteration")
#: What pandas and R call the row numbers that they write to a file.
_ROW_NUMBERS = re.compile(r"Unnamed: 0|index|\.\.\.1|")
_EXPECTED = "A table needs one row for each chain and draw, and one column for each parameter"

Columns = Mapping[Hashable, np.ndarray]


def is_table(data: object) -> bool:
    """Whether `data` is a table of pandas, Polars or Arrow, or one column of one."""
    if isinstance(data, pd.Series):
        return isinstance(data.index, pd.MultiIndex)
    return (
        isinstance(data, pd.DataFrame)
        or is_a(data, "polars", "DataFrame")
        or is_a(data, "pyarrow", "Table")
    )


def is_list_of_tables(data: object) -> bool:
    """Whether `data` is a list of DataFrames."""
    if not isinstance(data, list | tuple) or not data:
        return False
    return all(isinstance(item, pd.DataFrame) for item in data)


def open_table(table: Any) -> Source:
    """Open a table. Columns named (group, variable), as ArviZ writes them, make groups."""
    columns = _columns(table)
    paired = [name for name in columns if isinstance(name, tuple) and len(name) > 1]
    groups = dict.fromkeys(name[0] for name in paired)
    if "posterior" not in groups:
        return Source({}, functools.partial(read_columns, _dotted(columns.items())))
    shared = [(name, values) for name, values in columns.items() if not isinstance(name, tuple)]

    def read(group: str, layout: Layout) -> Group:
        own = [(name[1], columns[name]) for name in paired if name[0] == group]
        return read_columns(_dotted(shared + own), layout)

    return Source({group: functools.partial(read, group) for group in groups})


def open_tables(tables: Sequence[pd.DataFrame]) -> Source:
    """Open a list with one table for each chain. Their rows are in order, unless numbered."""
    first = tables[0].columns
    if odd := {name for table in tables for name in first.symmetric_difference(table.columns)}:
        raise ValueError(f"Each chain needs the same columns, but only some have {listing(odd)}.")
    names = [*tables[0].columns, *tables[0].index.names]
    lengths = [len(table) for table in tables]
    columns = _columns(pd.concat(tables))
    if not _called(names, _CHAIN_NAMES):
        columns["chain"] = np.repeat(np.arange(len(tables)), lengths)
    if not _called(names, _DRAW_NAMES):
        columns["draw"] = np.concatenate([np.arange(length) for length in lengths])
    return Source({}, functools.partial(read_columns, _dotted(columns.items())))


def names_chains(columns: Iterable[Hashable], layout: Layout) -> bool:
    """Whether one of the columns says which chain a row belongs to."""
    return bool(_called(columns, (layout.known().dims[0], *_CHAIN_NAMES)))


def read_columns(columns: Columns, layout: Layout) -> Group:
    """Sort the rows into (chain, draw) arrays, without copying the table."""
    columns = _unique((_stan_spelling(name), values) for name, values in columns.items())
    dims = layout.known().dims
    own_chain, own_draw = (dims[:1], dims[1:]) if dims != Layout().dims else ((), ())
    chain_columns = _called(columns, own_chain + _CHAIN_NAMES)
    draw_columns = _called(columns, own_draw + _DRAW_NAMES)
    if len({values.shape for values in columns.values()}) > 1:
        raise ValueError(f"{_EXPECTED}, but its columns differ in length.")
    order, chains, draws = _sort_rows(columns, chain_columns, draw_columns)
    in_order = np.array_equal(order.ravel(), np.arange(order.size))
    arrays = {
        name: values.reshape(order.shape) if in_order else taken(values, order)
        for name, values in columns.items()
    }
    # A column is left out only if it tells no more than the chain or the place of a row.
    for name in chain_columns:
        if (columns[name][order] == columns[name][order[:, :1]]).all():
            del arrays[name]
    for name in draw_columns:
        numbers = _whole_numbers(columns[name][order.ravel()])
        if numbers is not None and (np.diff(numbers.reshape(order.shape)) > 0).all():
            del arrays[name]
    counters = [name for name in arrays if _holds_row_numbers(name, columns[name], order)]
    for name in counters:
        del arrays[name]
    group = label_arrays(arrays, dims)
    group.coords = {**group.coords, dims[0]: chains}
    if (draws == draws[0]).all():
        group.coords = {**group.coords, dims[1]: draws[0]}
    group.is_table = True
    group.unread = dict.fromkeys(counters, "it holds row numbers")
    return group


def _sort_rows(
    columns: Columns, chain_columns: list[Hashable], draw_columns: list[Hashable]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (chain, draw) row numbers, the chains' labels, and the (chain, draw) labels."""
    if not chain_columns:
        raise ValueError(
            f"{_EXPECTED}, but this one has no chain column among {listing(columns, 8)}. It may "
            f"be called {listing(reversed(_CHAIN_NAMES))}; name another with "
            'sample_dims=("walker", "step"). If it is one chain, pass '
            "table.assign(chain=0, draw=range(len(table))). If each column is a chain, pass "
            "table.to_numpy().T."
        )
    chain = chain_columns[0]
    if not draw_columns:
        raise ValueError(
            f"{_EXPECTED}, but this one has no draw column, such as 'draw' or 'iteration', to put "
            "its rows in order. If they are in the order of sampling, pass "
            f"table.assign(draw=table.groupby({chain!r}).cumcount())."
        )
    numbered = {name: _whole_numbers(columns[name]) for name in draw_columns}
    draw = next((name for name in draw_columns if numbered[name] is not None), draw_columns[0])
    chain_codes, chains = pd.factorize(columns[chain], sort=True)
    if (draws := numbered[draw]) is None or (chain_codes < 0).any() or not len(chains):
        raise ValueError(
            f"Each row of a table needs a chain in {chain!r} and a whole number in {draw!r}, but "
            "this one has no rows, or other values there. To leave out empty rows, pass "
            f"table.dropna(subset=[{chain!r}, {draw!r}])."
        )
    order = np.lexsort((draws, chain_codes))
    repeats = (np.diff(chain_codes[order]) == 0) & (np.diff(draws[order]) == 0)
    if repeats.any() or _names_its_values(columns):
        raise ValueError(_long_form_message(columns, chain, draw))
    lengths = np.bincount(chain_codes)
    if lengths.min() < lengths.max():
        raise ValueError(
            f"The chains of the table have from {lengths.min():,} to {lengths.max():,} rows. Cut "
            f"all chains to one length: table.sort_values({draw!r}).groupby({chain!r})"
            f".head({lengths.min()})."
        )
    order = order.reshape(len(chains), -1)
    # CmdStanPy numbers its chains with floats.
    whole = _whole_numbers(chains) if chains.dtype.kind == "f" else None
    return order, chains if whole is None else whole, draws[order]


def _names_its_values(columns: Columns) -> bool:
    """Whether one column holds the values of several parameters, and another says of which."""
    keys = _called(columns, ("variable", ".variable", "parameter", "name", "key"))
    is_mixed = any(len(set(columns[key])) > 1 for key in keys if columns[key].dtype.kind in "OU")
    return is_mixed and bool(_called(columns, ("value", ".value")))


def _long_form_message(columns: Columns, chain: Hashable, draw: Hashable) -> str:
    others = [name for name in columns if name not in (chain, draw)]
    key = next((name for name in others if columns[name].dtype.kind in "OU"), "variable")
    floats = [name for name in others if columns[name].dtype.kind == "f"]
    value = floats[0] if len(floats) == 1 else floats if 1 < len(floats) <= 20 else "value"
    return (
        f"{_EXPECTED}, but this one has several rows for one {chain!r} and {draw!r}. If it is in "
        f"long form, make it wide: table.reset_index().pivot(index=[{chain!r}, {draw!r}], "
        f"columns={key!r}, values={value!r}). If it joins several runs, give their chains "
        "different numbers."
    )


def _called(columns: Iterable[Hashable], names: Sequence[str]) -> list[Hashable]:
    """Return the columns that have one of the names, in any letter case, in order of `names`."""
    rank = {name: place for place, name in enumerate(dict.fromkeys(map(str.lower, names)))}
    keys = {column: str(column).strip().lower() for column in columns}
    found = [column for column, key in keys.items() if key in rank]
    return sorted(found, key=lambda column: rank[keys[column]])


def _stan_spelling(name: Hashable) -> Hashable:
    plain = str(name).strip().lower()
    return plain if plain in STAN_COLUMNS else name


def _whole_numbers(values: np.ndarray) -> np.ndarray | None:
    if values.dtype.kind in "OU":
        values = pd.to_numeric(values.astype(object), errors="coerce")
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        return None
    return values.astype(np.int64) if (values == np.round(values)).all() else None


def _holds_row_numbers(name: Hashable, values: np.ndarray, order: np.ndarray) -> bool:
    if values.dtype.kind not in "iu" or not _ROW_NUMBERS.fullmatch(str(name)):
        return False
    return len(np.unique(values)) == values.size or bool((np.diff(values[order]) == 1).all())


def _columns(table: Any) -> dict[Hashable, np.ndarray]:
    if isinstance(table, pd.Series):
        table = table.to_frame("x" if table.name is None else table.name)
    if isinstance(table, pd.DataFrame):
        return _unique((name, _to_numpy(column)) for name, column in _pandas_columns(table))
    names = getattr(table, "column_names", None) or table.columns
    return _unique((name, np.asarray(table[name])) for name in names)


def _pandas_columns(table: pd.DataFrame) -> Iterator[tuple[Hashable, pd.Index | pd.Series]]:
    for level, name in enumerate(table.index.names):
        if name is not None and name not in table.columns:
            yield name, table.index.get_level_values(level)
    yield from table.items()


def _to_numpy(column: pd.Index | pd.Series) -> np.ndarray:
    values = column.to_numpy()
    if values.dtype != object:
        return values
    kind = pd.api.types.infer_dtype(values, skipna=True)
    if kind in ("floating", "integer", "mixed-integer-float", "boolean", "decimal"):
        return np.where(pd.isna(values), np.nan, values).astype(float)
    return values


def _dotted(columns: Iterable[tuple[Hashable, np.ndarray]]) -> dict[Hashable, np.ndarray]:
    """Join the levels of column names."""
    return _unique(
        (".".join(filter(None, map(str, name))) if isinstance(name, tuple) else name, values)
        for name, values in columns
    )


def _unique(columns: Iterable[tuple[Hashable, np.ndarray]]) -> dict[Hashable, np.ndarray]:
    found = {}
    for name, values in columns:
        if name in found:
            raise ValueError(f"The table has more than one column called {name!r}. Rename one.")
        found[name] = values
    return found
