"""The examples in the manual and the docstrings that need a sampler."""

import doctest
import importlib

import numpy as np
import pytest

import arviz_localrhat as alr
from tests.examples import ROOT
from tests.integration.calibration import MARKS

pytestmark = MARKS
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def assert_ran(result):
    assert result.attempted
    assert not result.failed


def test_the_tutorial():
    path = str(ROOT / "docs" / "tutorial-sbc.md")
    assert_ran(doctest.testfile(path, module_relative=False, optionflags=FLAGS, encoding="utf-8"))


@pytest.mark.parametrize("name", ["calibration", "pymc", "bambi", "numpyro", "cmdstanpy"])
def test_docstrings(name):
    module = importlib.import_module(f"arviz_localrhat.sbc.backends.{name}")
    assert_ran(doctest.testmod(module, extraglobs={"alr": alr, "np": np}, optionflags=FLAGS))
