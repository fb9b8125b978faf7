"""The containers of xarray and ArviZ."""

import functools
from typing import Any

import xarray as xr

from ..group import Group
from .arrays import UNNAMED
from .source import Layout, Source


def open_dataset(dataset: xr.Dataset) -> Source:
    """Open a Dataset."""
    return Source({}, lambda _: Group.of(dataset))


def open_dataarray(array: xr.DataArray) -> Source:
    """Open a DataArray as a Dataset of one variable."""
    name = UNNAMED if array.name is None else array.name
    if name in array.coords or name in array.dims:
        name = f"{name}_"
    form: Any = "dataarray" if name == array.name else "unnamed"
    return Source({}, lambda _: Group.of(array.to_dataset(name=name)), form)


def open_tree(tree: xr.DataTree) -> Source:
    """Open a DataTree. A node that holds variables itself counts as the posterior."""
    nodes = dict(tree.children)
    if tree.data_vars:
        nodes = dict.fromkeys(("posterior", tree.name or "posterior"), tree) | nodes
    return Source({name: functools.partial(read_node, node) for name, node in nodes.items()})


def read_node(node: xr.DataTree, _: Layout) -> Group:
    """Read the variables of a node, with the attrs of the whole fit."""
    group = Group.of(node.to_dataset())
    group.attrs = {**node.root.attrs, **group.attrs}
    return group


def open_inference_data(fit: Any) -> Source:
    """Open the InferenceData of ArviZ 0.23."""

    def read(name: str, _: Layout) -> Group:
        group = Group.of(fit[name])
        group.attrs = {**fit.attrs, **group.attrs}
        return group

    return Source({name: functools.partial(read, name) for name in fit.groups()})
