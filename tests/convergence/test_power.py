"""Small versions of the studies behind the evidence page."""

import numpy as np
import pytest

import arviz_localrhat as alr
from tests.chains import labelled
from tests.faults import FAULTS, SOUND, faulty_run, reasons


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_is_found_wherever_it_lies(rng, name):
    # One parameter at a hundredth of alpha stands for one of 100.
    reports = [alr.diagnose(faulty_run(rng, name, 1)[0], alpha=1e-4) for _ in range(40)]
    found = [bool(reasons(report) & FAULTS[name][2]) for report in reports]
    assert np.mean(found) >= (0.8 if "0.3 sd" in name else 0.925)


@pytest.mark.parametrize("name", FAULTS)
def test_only_the_faulty_parameter_is_flagged(rng, name):
    draws, row = faulty_run(rng, name, 30, factor=1.5)
    assert list(alr.diagnose(draws).flagged.index) == [f"x[{row}]"]


@pytest.mark.parametrize("shape", [(2, 2000), (4, 997), (64, 100), (1024, 48)])
@pytest.mark.parametrize("kind", SOUND)
def test_converged_runs_pass(rng, kind, shape):
    data = labelled(a=SOUND[kind](rng, (*shape, 600_000 // np.prod(shape))))
    assert reasons(alr.diagnose(data, min_ess=0)) <= ({"short_chains"} if shape[1] < 60 else set())


@pytest.mark.parametrize("n_parameters", [2, 10])
def test_false_alarms_stay_under_alpha_but_not_far(rng, n_parameters):
    runs = [rng.normal(size=(2, 400, n_parameters)) for _ in range(300)]
    flagged = [not alr.diagnose(run, alpha=0.2, min_ess=0).ok for run in runs]
    assert 0.04 <= np.mean(flagged) <= 0.2
