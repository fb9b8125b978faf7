"""Read what a plot on the backend "none" was asked to draw."""

import re

import numpy as np


def marks(plot, visual):
    """One visual of every panel, in the order of the panels; None where a panel lacks it."""
    if visual not in plot.viz.children:
        return [None] * len(marks(plot, "title"))
    return [mark for own in plot.viz[visual].data_vars.values() for mark in np.ravel(own.values)]


def titles(plot):
    return [" ".join(mark["string"].split()) for mark in marks(plot, "title")]


def caption(plot):
    return plot.viz.attrs["caption"]


def verdicts(plot):
    """The label and the verdict that each title opens with."""
    found = (re.match(r"(.+?): (\w+(?:, \w+)*)", title) for title in titles(plot))
    return dict(match.groups() for match in found if match)
