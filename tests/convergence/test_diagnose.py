import numpy as np
import pytest

import arviz_localrhat as alr
from arviz_localrhat import _progress
from tests.chains import (
    CONVERGED,
    as_fit,
    autoregressive,
    labelled,
    one_correlated_chain,
    without_lowest,
)
from tests.definitions import stored_fit


def reasons(report):
    return {reason for row in report.flagged["reason"] for reason in row.split(", ")}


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
    assert "Try:" in str(report)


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


@pytest.mark.parametrize("shape", [(2, 200), (4, 997), (64, 200)])
@pytest.mark.parametrize("kind", CONVERGED)
def test_no_single_chain_drifts_in_a_converged_run(rng, kind, shape):
    report = alr.diagnose(CONVERGED[kind](rng, (*shape, 200)))
    assert report.flagged["drift_chain"].isna().all()


def test_copied_chains_are_named(rng):
    data = labelled(a=rng.normal(size=(4, 1000, 3)), b=rng.random((4, 1000)) < 0.3)
    data["a"][3, :, 1], data["b"][2] = data["a"][1, :, 1], data["b"][0]
    data["a"][3, 1:, 2] = data["a"][1, 1:, 2]
    report = alr.diagnose(data.assign_coords(chain=[1, 2, 3, 4]))
    copied = report.flagged[report.flagged["reason"].str.contains("copied_chains")]
    pairs = {label: (row["original_chain"], row["copy_chain"]) for label, row in copied.iterrows()}
    assert pairs == {"a[1]": (2, 4), "b": (1, 3)}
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
    fit = as_fit(posterior=posterior, sample_stats=labelled(lp=lp, diverging=lp > 3.5, energy=lp))
    report = alr.diagnose(fit)
    assert list(report.flagged.index) == ["lp"]
    assert "lp stood in" in str(report)
    assert f"{(lp > 3.5).sum()} divergence" in str(report)
    assert alr.diagnose(fit, coords={"chain": [0, 2, 3]}).ok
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


@pytest.mark.parametrize("n_parameters", [2, 10])
def test_the_three_tests_share_alpha(rng, n_parameters):
    tests = {"chains_differ", "drift", "dependence"}
    runs = [rng.normal(size=(2, 400, n_parameters)) for _ in range(300)]
    flagged = [bool(tests & reasons(alr.diagnose(run, alpha=0.2, min_ess=0))) for run in runs]
    assert 0.12 <= np.mean(flagged) <= 0.25


def test_a_small_alpha_can_still_fail(rng):
    draws = rng.normal(size=(4, 1000))
    draws[0] = without_lowest(draws[0], 0.06)
    assert reasons(alr.diagnose(draws, alpha=0.001)) == {"chains_differ"}


def test_the_report_stays_short(rng):
    draws = rng.normal(size=(2, 40, 50_000))
    draws[..., :5000] = 0
    report = alr.diagnose(draws)
    assert len(report.flagged) == 45_000
    assert len(str(report).splitlines()) < 40
    assert len(report._repr_html_()) < 5000


def test_names_stay_text_in_html(rng):
    data = labelled(
        **{"<script>$a$": rng.normal(size=(2, 50)) + np.c_[[0, 9]], "<i>": np.ones((2, 50))}
    )
    page = alr.diagnose(data.assign_coords(chain=["<b>", "<u>"]))._repr_html_()
    assert "&lt;script&gt;" in page
    assert not any(markup in page for markup in ("<script>", "<b>", "<u>", "<i>", "$a$"))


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
    "options", [{"alpha": 0}, {"alpha": 1e-9}, {"min_ess": -1}, {"min_ess": np.nan}]
)
def test_bad_options(rng, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        alr.diagnose(rng.normal(size=(2, 9)), **options)
