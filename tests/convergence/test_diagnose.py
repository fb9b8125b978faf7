import numpy as np
import pytest

import arviz_localrhat as alr
from arviz_localrhat import _progress
from tests.chains import (
    as_fit,
    autoregressive,
    labelled,
    one_correlated_chain,
    without_lowest,
)
from tests.definitions import stored_fit
from tests.faults import reasons


@pytest.mark.parametrize(
    ("name", "label", "reason"),
    [
        ("stan_eight_cp", "tau", "low_ess"),
        ("pymc_mixture", "mu[0]", "chains_differ"),
        ("pymc_discrete", "switchpoint", "low_ess"),
        ("stan_logistic", "lp__", "low_ess"),
    ],
)
def test_real_fits_that_fail(name, label, reason):
    report = alr.diagnose(stored_fit(name))
    assert not report.ok
    assert not report
    assert reason in report.flagged.loc[label, "reason"]


def test_the_nominal_cauchy_fails_in_a_tail():
    worst = alr.diagnose(stored_fit("stan_cauchy_nom")).flagged.iloc[0]
    assert abs(worst["quantile"] - 0.5) > 0.3


def test_real_fits_that_pass():
    assert alr.diagnose(stored_fit("stan_eight_ncp")).ok
    report = alr.diagnose(stored_fit("stan_corr"))
    assert report.ok
    assert {"L[0, 0]", "L[0, 2]", "Omega[1, 1]"} <= set(report.constant)
    assert "L[0, 0]" in str(report)


def test_a_missed_tail_is_located_in_words(rng):
    data = labelled(a=rng.normal(size=(4, 1000, 9))).assign_coords(
        chain=[1, 2, 3, 4], a_dim_0=list("pqrstuvwx")
    )
    data["a"][2, :, 4] = -without_lowest(data["a"].values[2, :, 4])
    report = alr.diagnose(data)
    assert report.flagged["reason"].to_dict() == {"a[t]": "chains_differ"}
    assert report.flagged.iloc[0]["chain"] == 3
    assert report.flagged.iloc[0]["x"] == pytest.approx(1.645, abs=0.1)
    assert "a[t]: chain 3 has 0.0% of its draws above 1.6" in str(report)
    assert "Try first:" in str(report)


@pytest.mark.parametrize("n_draws", [1000, 999])
def test_a_shared_trend_is_drift(rng, n_draws):
    report = alr.diagnose(rng.normal(size=(4, n_draws)) + np.linspace(0, 0.6, n_draws))
    assert "drift" in reasons(report)
    assert "chains_differ" not in reasons(report)
    row = report.flagged.iloc[0]
    assert row["first_half_ecdf"] > row["second_half_ecdf"]
    assert np.isnan(row["drift_chain"])


@pytest.mark.parametrize("slopes", [(0, 0, 0.8, 0), (0.3, -0.3, 0.6, -0.3)])
def test_drift_that_pooled_halves_hide_is_found_in_its_chain(rng, slopes):
    data = labelled(a=rng.normal(size=(4, 1000, 50))).assign_coords(chain=list("pqrs"))
    data["a"][..., 7] += np.outer(slopes, np.linspace(-1, 1, 1000))
    report = alr.diagnose(data)
    row = report.flagged.loc["a[7]"]
    assert "drift" in row["reason"]
    assert row["drift_chain"] == "r"
    halves = (data["a"].values[2, :, 7] <= row["drift_x"]).reshape(2, -1).mean(axis=1)
    assert (row["first_half_ecdf"], row["second_half_ecdf"]) == pytest.approx(halves)
    assert f"a[7]: in chain r, {halves[0]:.1%} of the early draws" in str(report)


def test_copied_chains_are_named(rng):
    data = labelled(a=rng.normal(size=(4, 1000, 3)), b=rng.random((4, 1000)) < 0.3)
    data["a"][3, :, 1], data["b"][2] = data["a"][1, :, 1], data["b"][0]
    data["a"][0, :, 2] = data["a"][1, :, 2] + 5 * 0.99 ** np.arange(1000)
    report = alr.diagnose(data.assign_coords(chain=[1, 2, 3, 4]))
    copied = report.flagged[report.flagged["reason"].str.contains("copied_chains")]
    pairs = {label: (row["original_chain"], row["copy_chain"]) for label, row in copied.iterrows()}
    assert pairs == {"a[1]": (2, 4), "b": (1, 3), "a[2]": (1, 2)}
    assert "a[1]: chain 4 repeats chain 2 draw for draw" in str(report)


def test_chains_from_one_seed_are_never_ok():
    for seed in range(10):
        chains = [np.random.default_rng(seed).normal(size=1000) for _ in range(4)]
        assert "copied_chains" in reasons(alr.diagnose(chains))


def test_chains_that_seldom_move_can_be_equal_by_chance(rng):
    draws = np.zeros((4, 1000), int)
    draws[:2, 500] = 1
    assert alr.diagnose({"rare": draws, "a": rng.normal(size=(4, 1000))}).ok


def test_dependence_is_tested_once_the_margins_pass(rng):
    draws = one_correlated_chain(rng, 4, 1000, [[1, 0.8], [0.8, 1]])
    report = alr.diagnose({"a": draws[..., 0], "fixed": np.ones((4, 1000)), "b": draws[..., 1]})
    assert report.flagged["reason"].to_dict() == {"joint(a, b)": "dependence"}
    assert "joint test ran on a, b" in str(report)
    draws[0, :, 0] += 1
    assert alr.diagnose(draws).joint is None


def test_lp_stands_in_for_the_joint_test(rng):
    posterior = labelled(a=rng.normal(size=(4, 1000, 7)))
    lp = rng.normal(size=(4, 1000))
    lp[1] += 0.5
    fit = as_fit(posterior=posterior, sample_stats=labelled(lp=lp))
    report = alr.diagnose(fit)
    assert list(report.flagged.index) == ["lp"]
    without = alr.diagnose(fit, coords={"chain": [0, 2, 3]})
    assert without.ok
    assert "lp stood in" in str(without)
    assert "Dependence was not checked" in str(alr.diagnose(posterior))


def test_low_ess_follows_min_ess(rng):
    draws = autoregressive(rng, (4, 1000), 0.9)
    smallest = alr.local_ess(draws).min()
    assert alr.diagnose(draws, min_ess=smallest + 1).flagged["ess"].item() == smallest
    assert "low_ess" not in reasons(alr.diagnose(draws, min_ess=smallest - 1))


@pytest.mark.parametrize("rare", [0, 1])
def test_a_sticky_rare_value_has_low_ess(rare):
    draws = np.full((4, 1000), 1 - rare)
    for chain, start in enumerate([100, 700, 300, 800]):
        draws[chain, start : start + 30] = rare
    assert reasons(alr.diagnose(draws)) == {"low_ess"}


def test_nan_fails_and_the_worst_come_first(rng):
    draws = rng.normal(size=(4, 1000, 5))
    draws[0, 0, 0] = np.nan
    draws[0, :, 1] += 0.5
    draws[0, :, 3] += 50
    flagged = alr.diagnose(draws).flagged
    assert list(flagged.index) == ["x[3]", "x[1]", "x[0]"]
    assert flagged["reason"].iloc[-1] == "nan"
    assert "large_rhat" in flagged["reason"].iloc[0]


@pytest.mark.parametrize(
    ("shape", "scale", "cause"),
    [((1, 500), 1, "one chain"), ((4, 500, 3), 0, "No parameter moves"), ((4, 1), 1, "2 draws")],
)
def test_what_cannot_be_checked_is_never_ok(rng, shape, scale, cause):
    report = alr.diagnose(scale * rng.normal(size=shape), min_ess=0)
    assert not report.ok
    assert cause in str(report)


@pytest.mark.parametrize("shape", [(2, 2), (2, 3), (4, 5)])
def test_tiny_runs_fail(rng, shape):
    assert "low_ess" in reasons(alr.diagnose(rng.normal(size=shape)))


def test_a_small_alpha_can_still_fail(rng):
    draws = rng.normal(size=(4, 1000))
    draws[0] = without_lowest(draws[0], 0.06)
    assert reasons(alr.diagnose(draws, alpha=0.001)) == {"chains_differ"}


def test_a_progress_bar_appears_only_on_long_work(rng, capsys, monkeypatch):
    data = labelled(a=rng.normal(size=(2, 50, 7)))
    monkeypatch.setattr(_progress, "DELAY_SECONDS", 1e6)
    alr.diagnose(data)
    monkeypatch.setattr(_progress, "DELAY_SECONDS", 0)
    alr.diagnose(data, progressbar=False)
    assert not capsys.readouterr().err
    for source, unit in ((data, "parameters"), (data.chunk(), "tasks")):
        alr.diagnose(source)
        assert unit in capsys.readouterr().err


@pytest.mark.parametrize(
    "options",
    [{"alpha": 0}, {"alpha": 1e-9}, {"min_ess": -1}, {"min_ess": np.nan}, {"max_divergences": -1}],
)
def test_bad_options(rng, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        alr.diagnose(rng.normal(size=(2, 9)), **options)


def test_estimates_of_ess_that_fall_short_by_chance_only_warn(rng):
    draws = autoregressive(rng, (4, 1000, 400), 0.8)
    assert alr.local_ess(draws).min() < 400
    report = alr.diagnose(draws)
    assert report.ok
    assert set(report.findings["reason"]) == {"low_ess"}
    draws[..., 7] = autoregressive(rng, (4, 1000), 0.9)
    assert alr.diagnose(draws).flagged.loc["x[7]", "reason"] == "low_ess"
    assert reasons(alr.diagnose(autoregressive(rng, (4, 1000, 100), 0.87))) == {"low_ess"}


@pytest.mark.parametrize("n_chains", [2, 3, 40])
@pytest.mark.parametrize("n_draws", [0, 1, 2, 3, 7, 9, 17])
def test_awkward_parameters_of_any_size_get_a_report(rng, n_chains, n_draws):
    draws = rng.normal(size=(n_chains, n_draws, 6))
    draws[..., 0], draws[..., 1] = 3, np.arange(n_chains)[:, None]
    draws[..., 2] = np.where(draws[..., 2] > 0, np.inf, -1e308)
    draws[..., 3], draws[:1, :1, 4] = np.arange(n_draws), np.nan
    report = alr.diagnose(labelled(a=draws), min_ess=0)
    assert report.flagged.loc["a[4]", "reason"] == "nan"
    assert report.constant == (["a[0]"] if n_draws > 1 else [])
    assert "a[1]" in report.flagged.index


def test_a_fit_too_large_for_the_joint_test_says_so(rng):
    report = alr.diagnose(labelled(a=rng.normal(size=(3000, 8, 2))))
    assert report.ok
    assert "too large" in str(report)
