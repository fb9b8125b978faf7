"""What the tests of the readers share."""

import numpy as np
import pandas as pd

from arviz_localrhat._data.fit import read_fit


def as_table(arrays, chain="chain", draw="draw"):
    """A row for each chain and draw of (chain, draw) arrays."""
    chains, draws = np.indices(next(iter(arrays.values())).shape)
    columns = {chain: chains, draw: draws} | arrays
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def assert_holds(data, arrays, **options):
    """The data is read as exactly these (chain, draw, ...) arrays, in this order."""
    fit = read_fit(data, **options)
    assert fit.draws.names == list(arrays)
    for name, values in arrays.items():
        found = np.moveaxis(fit.draws.core_last(name), (-2, -1), (0, 1))
        np.testing.assert_array_equal(found, values)
        assert found.shape == np.shape(values)
    return fit


def follow(error, start, **names):
    """Run the line of an error message that begins with `start`."""
    text = str(error.value)
    line = text[text.index(start) :].partition("\n")[0].partition(". ")[0].removesuffix(".")
    return eval(line, {"np": np, "pd": pd} | names)
