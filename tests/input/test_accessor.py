import inspect

import arviz as az
import pytest
import xarray as xr

import arviz_localrhat as alr


@pytest.fixture
def clean_arviz():
    before = dict(vars(az))
    yield
    for name in set(alr.__all__) & vars(az).keys() - before.keys():
        delattr(az, name)


@pytest.mark.parametrize("name", dir(xr.Dataset().localrhat))
def test_a_method_has_the_signature_and_the_docstring_of_its_function(name):
    method, function = getattr(xr.Dataset().localrhat, name), getattr(alr, name)
    _, *options = inspect.signature(function).parameters.values()
    assert list(inspect.signature(method).parameters.values()) == options
    assert method.__doc__ == function.__doc__
    assert inspect.getattr_static(alr.LocalRhatAccessor, name)


@pytest.mark.usefixtures("clean_arviz")
def test_register_adds_no_name_that_any_arviz_has(monkeypatch):
    for name in ("diagnose", "summary"):
        monkeypatch.delattr(az, name, raising=False)
    alr.register()
    assert not {"diagnose", "summary"} & vars(az).keys()
    assert az.rhat_inf_threshold is alr.rhat_inf_threshold
    assert az.plot_rhat_inf is alr.plot_rhat_inf
