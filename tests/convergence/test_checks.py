"""The checks of the sampler's record, of stays, and of short chains and superchains."""

import importlib
import re

import arviz as az
import numpy as np
import pytest

import arviz_localrhat as alr
from arviz_localrhat.convergence.checks import CHECKS
from arviz_localrhat.convergence.checks.check import Check
from arviz_localrhat.convergence.findings import Cause, Depth
from tests.chains import as_fit, autoregressive, labelled, one_correlated_chain
from tests.definitions import stored_fit
from tests.faults import faulty_run, reasons

SHAPE = (4, 1000)


def use_checks(monkeypatch, checks):
    module = importlib.import_module("arviz_localrhat.convergence.diagnose")
    monkeypatch.setattr(module, "CHECKS", checks)


def with_stats(draws, **stats):
    return as_fit(posterior=labelled(a=draws), sample_stats=labelled(**stats))


def words(report):
    return " ".join(str(report).split())


def edited(draws, where, values):
    draws[where] = values
    return draws


def planted(name):
    return lambda rng: faulty_run(rng, name, 1, n_draws=2000, factor=1.3)[0]


def normal(rng, *extra):
    return rng.normal(size=SHAPE + extra)


#: A fit for each reason.
BROKEN = {
    "divergences": lambda rng: with_stats(normal(rng), diverging=normal(rng) > 3),
    "low_bfmi": lambda rng: with_stats(normal(rng), energy=autoregressive(rng, SHAPE, 0.95)),
    "copied_chains": lambda rng: normal(rng)[[0, 1, 2, 1]],
    "warmup": lambda rng: edited(normal(rng), np.s_[:, :4], [40, 20, 10, 5]),
    "stuck": lambda rng: edited(normal(rng), np.s_[1, 300:330], 0.3),
    "short_chains": lambda rng: labelled(a=autoregressive(rng, (256, 30), 0.8)),
    "chains_differ": planted("One chain misses a 5% tail"),
    "drift": planted("All chains drift by 0.5 sd"),
    "large_rhat": lambda rng: normal(rng) + np.c_[[0, 0, 0, 1]],
    "low_ess": lambda rng: autoregressive(rng, SHAPE, 0.93),
    "nan": lambda rng: edited(normal(rng, 2), (0, 0, 0), np.nan),
    "dependence": lambda rng: one_correlated_chain(rng, *SHAPE, [[1, 0.8], [0.8, 1]]),
}


def test_every_check_has_a_broken_fit_or_only_warns():
    assert {check.reason for check in CHECKS} == {*BROKEN, "tree_depth"}


@pytest.mark.parametrize("reason", BROKEN)
def test_each_reason_alone_fails_a_fit(rng, reason, monkeypatch):
    if reason == "large_rhat":
        # It only comes with chains that differ, so the other findings are silenced.
        def silent(check):
            return Check(**vars(check) | {"judge": lambda *given: check.judge(*given)[:0]})

        use_checks(monkeypatch, [c if c.reason == reason else silent(c) for c in CHECKS])
    report = alr.diagnose(BROKEN[reason](rng))
    assert reasons(report) == {reason}
    assert not report.ok
    assert set(report.flagged["reason"]) == {reason}
    assert f"[{reason}]" in str(report)
    assert f"[{reason}]" in report._repr_html_()


def test_the_shares_of_alpha_sum_to_at_most_one():
    assert 0.9 < sum(check.share for check in CHECKS) <= 1 + 1e-12
    assert all(check.share >= 0 for check in CHECKS)


def test_a_new_check_needs_only_its_entry(rng, monkeypatch):
    def judge(case, level):
        top, cause = case.columns["top"], Cause(Depth.SETUP, "Far out.", "Rescale.")
        return case.flag("huge", top > 99, top, lambda row: (f"reaches {top[row]:.0f}", cause))

    check = Check("huge", judge, lambda case: [lambda batch: {"top": batch.floats.max(axis=1)}])
    use_checks(monkeypatch, (*CHECKS, check))
    draws = edited(normal(rng, 9), (2, 500, 4), 1234)
    assert "Likely cause: Far out. [huge] x[4]: reaches 1234 Try first: Rescale." in words(
        alr.diagnose(draws)
    )
    assert alr.summary(draws)["verdict"].tolist() == ["ok"] * 4 + ["huge"] + ["ok"] * 4


@pytest.mark.parametrize(("row", "sign", "side"), [(0, 1, "≤"), (5, -1, ">")])
def test_divergences_are_located(rng, row, sign, side):
    draws = normal(rng, 8)
    diverging = rng.random(SHAPE) < np.where(sign * draws[..., row] < -1.3, 0.2, 0.002)
    report = alr.diagnose(with_stats(draws, diverging=diverging, lp=-(draws[..., row] ** 2)))
    pattern = rf"(\d+) of 4,000 .* (\d+)% of them have a\[{row}\] {side} (\S+), its (\d+)% quantile"
    count, share, x, quantile = map(float, re.search(pattern, words(report)).groups())
    below = draws[..., row] <= x
    assert count == diverging.sum()
    assert share == pytest.approx(100 * np.mean(below[diverging] == (sign > 0)), abs=3)
    assert quantile == pytest.approx(100 * below.mean(), abs=1)
    assert "Try first: Reparameterise" in words(report)
    assert "warm-up" not in words(report)


def test_divergences_are_located_on_the_user_s_own_scale(rng):
    logs = normal(rng)
    posterior = labelled(tau_log__=logs, tau=np.exp(logs))
    fit = as_fit(posterior=posterior, sample_stats=labelled(diverging=logs < -2.3))
    assert "of them have tau ≤" in words(alr.diagnose(fit))


def test_a_few_scattered_divergences_are_worded_mildly_and_can_be_allowed(rng):
    fit = with_stats(normal(rng, 8), diverging=np.arange(4000).reshape(SHAPE) % 1500 == 700)
    report = alr.diagnose(fit)
    assert list(report.flagged.index) == ["sampler"]
    assert str(report).startswith("Nearly there")
    assert not alr.diagnose(fit, max_divergences=2).ok
    allowed = alr.diagnose(fit, max_divergences=3)
    assert allowed.ok
    assert "3 of 4,000 draws diverged" in str(allowed)


def test_divergences_count_even_without_chains_to_compare(rng):
    report = alr.diagnose(with_stats(normal(rng)[:1], diverging=normal(rng)[:1] > 2))
    assert report.obstacle
    assert "divergences" in reasons(report)


def test_bfmi_is_arviz_s_and_names_the_chain(rng):
    energy = normal(rng)
    energy[2] = autoregressive(rng, (1, 1000), 0.9)
    fit = with_stats(normal(rng), energy=energy)
    lowest = az.bfmi(fit) if az.__version__ < "1" else az.bfmi(fit)["energy"]
    assert f"in chain 2, and as low as {np.min(lowest):.2f}" in words(alr.diagnose(fit))


@pytest.mark.parametrize(("rho", "expected"), [(0.6, set()), (0.95, {"low_bfmi"})])
def test_bfmi_of_many_short_chains_is_pooled(rng, rho, expected):
    fit = with_stats(rng.normal(size=(512, 16)), energy=autoregressive(rng, (512, 16), rho))
    assert reasons(alr.diagnose(fit)) == expected


@pytest.mark.parametrize("name", ["reached_max_treedepth", "maxdepth_reached", "tree_depth"])
def test_the_depth_limit_warns(rng, name):
    reached = normal(rng) > 1
    fit = with_stats(normal(rng), **{name: 9 + reached if name == "tree_depth" else reached})
    report = alr.diagnose(fit)
    assert report.ok
    assert report.flagged.empty
    assert report.findings.iloc[0, :3].tolist() == ["tree_depth", "sampler", "warning"]
    assert "1 warning" in str(report).splitlines()[0]
    assert f"{reached.sum()} of 4,000 draws" in str(report)


def test_what_is_not_recorded_is_reported_as_not_checked(rng):
    assert "not checked: divergences, E-BFMI, the tree depth." in words(alr.diagnose(normal(rng)))
    never = np.zeros(SHAPE, bool)
    fit = with_stats(normal(rng), diverging=never, energy=normal(rng), maxdepth_reached=never)
    assert "not checked" not in words(alr.diagnose(fit))


@pytest.mark.parametrize(("chain", "start", "value"), [(0, 940, -4), (3, 17, 0.5), (2, 400, 1.5)])
def test_a_stuck_chain_is_named_with_its_draws_and_value(rng, chain, start, value):
    data = labelled(a=edited(normal(rng, 3), np.s_[chain, start : start + 60, 1], value))
    data = data.assign_coords(chain=list("pqrs"), draw=np.arange(1000) + 5000)
    (finding,) = alr.diagnose(data).findings.query("reason == 'stuck'").itertuples()
    assert finding.subject == "a[1]"
    assert finding.text == (
        f"chain {'pqrs'[chain]} stays at {value} for 60 draws, from draw {5000 + start} to "
        f"{5059 + start}"
    )


@pytest.mark.parametrize("n_draws", [10, 16, 100])
@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_one_frozen_chain_among_512_is_stuck(rng, n_draws, jitter):
    draws = rng.normal(size=(512, n_draws))
    draws[77] = 0.4 + jitter * draws[77]
    for options in ({}, {"superchain_ids": np.arange(512) // 64}):
        assert "[stuck] a: chain 77 stays" in words(alr.diagnose(labelled(a=draws), **options))


@pytest.mark.parametrize("mean", [0, 10])
@pytest.mark.parametrize("lengths", [[970], [400], [900, 700, 950], [0]])
def test_chains_padded_with_zeros_are_stuck(rng, mean, lengths):
    draws = mean + normal(rng)
    for chain, length in enumerate(lengths):
        draws[chain, length:] = 0
    report = alr.diagnose(draws)
    assert report.findings["reason"][0] == "stuck"
    assert ("padded" in words(report)) == (lengths != [0])


@pytest.mark.parametrize("length", [8, 20, 150])
@pytest.mark.parametrize("chains", [[2], [0, 1, 2, 3]])
@pytest.mark.parametrize("frozen", [False, True])
def test_dropping_the_advised_draws_removes_the_warm_up(rng, length, chains, frozen):
    draws = autoregressive(rng, (*SHAPE, 5), 0.3)
    if frozen:
        draws[chains, : 2 * length, 3] = rng.normal(size=(len(chains), 1))
    else:
        draws[chains, :length, 3] += np.linspace(-30, 0, length)
    report = alr.diagnose(draws)
    assert report.findings.iloc[0, :2].tolist() == ["warmup", "x[3]"]
    n_dropped = int(re.search(r"Drop the first (\d+) draws", words(report))[1])
    assert length <= n_dropped <= 6 * length
    assert f'coords={{"draw": slice({n_dropped}, None)}}' in words(report)
    assert alr.diagnose(draws, coords={"draw": slice(n_dropped, None)}).ok


def test_long_stays_of_a_slow_sampler_are_not_stuck(rng):
    assert alr.diagnose(np.exp(2 * autoregressive(rng, (4, 30_000, 8), 0.99))).ok


@pytest.mark.parametrize("n_chains", [2, 4, 16])
def test_separate_modes_are_not_told_to_draw_more(rng, n_chains):
    draws = rng.normal(size=(n_chains, 1000, 2)) + np.array([-4, 4])
    draws[-1] *= -1
    for fit in (draws, stored_fit("pymc_mixture")):
        text = words(alr.diagnose(fit))
        assert "label switching" in text
        assert "as many samples" not in text


def test_chains_that_seldom_cross_are_in_modes_but_heavy_tails_are_not(rng):
    hops = np.where(autoregressive(rng, SHAPE, 0.999) > 0, 5, -5)
    assert "label switching" in words(alr.diagnose(normal(rng) + hops))
    assert "label switching" not in words(alr.diagnose(stored_fit("stan_cauchy_nom")))


def test_a_funnel_without_a_record_is_still_located():
    report = alr.diagnose(stored_fit("stan_eight_cp"))
    assert "low values of tau" in words(report)
    assert report.flagged.index[0] in ("tau", "lp__")


@pytest.mark.parametrize("shape", [(512, 16), (2048, 4), (4, 25)])
def test_chain_length_alone_raises_no_rhat(rng, shape):
    assert alr.diagnose(labelled(a=rng.normal(size=(*shape, 10))), min_ess=0).ok


@pytest.mark.parametrize("n_draws", [1, 4, 16])
def test_superchains_pass_unless_they_remember_their_start(rng, n_draws):
    ids = rng.permutation(np.arange(1024) % 16)
    draws = autoregressive(rng, (1024, n_draws, 3), 0.95)
    data = labelled(a=draws).assign_coords(start=("chain", [f"s{number}" for number in ids]))
    if n_draws > 1:
        assert reasons(alr.diagnose(data)) >= {"short_chains"}
        assert not reasons(alr.diagnose(data)) & {"chains_differ", "large_rhat"}
        assert "superchain_ids" in str(alr.diagnose(data))
    assert alr.diagnose(data, superchain_ids=ids).ok
    draws[ids == 5, :, 1] += 1
    report = alr.diagnose(data, superchain_ids="start")
    assert report.flagged["chain"].to_dict() == {"a[1]": "s5"}
    assert "have not forgotten where they started" in words(report)


def test_few_slow_chains_in_superchains_have_low_ess(rng):
    draws = autoregressive(rng, (64, 8), 0.99)
    report = alr.diagnose(draws, superchain_ids=np.arange(64) // 16)
    assert report.flagged.loc["x", "ess"] == pytest.approx(64, rel=0.3)
