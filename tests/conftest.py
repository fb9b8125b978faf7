import arviz as az
import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from matplotlib import pyplot

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=100,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
matplotlib.use("agg")


def pytest_configure(config):
    # A warning that a test does not expect is a fault.
    for rule in ("error::UserWarning", r"error::RuntimeWarning:arviz_localrhat\..*"):
        config.addinivalue_line("filterwarnings", rule)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture(scope="session")
def eight_schools():
    return az.load_arviz_data("centered_eight")
