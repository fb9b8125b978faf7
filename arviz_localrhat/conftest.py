"""Names that the examples in the docstrings take for granted."""

from collections.abc import Iterator
from typing import Any

import arviz
import matplotlib
import numpy
import pytest
import xarray
from matplotlib import pyplot

import arviz_localrhat

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _usual_imports(doctest_namespace: dict[str, Any]) -> Iterator[None]:
    doctest_namespace.update(alr=arviz_localrhat, az=arviz, np=numpy, xr=xarray)
    yield
    pyplot.close("all")
