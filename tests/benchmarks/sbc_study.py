"""The power and the false alarms of SBC, seeded, and what the runner itself costs."""

import functools
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import signal, stats

from arviz_localrhat import sbc
from arviz_localrhat._core.mixing import count_unconverged, measure_mixing
from arviz_localrhat._data.simulations import read_simulations
from arviz_localrhat.sbc.ranking import lengths_of, measure, rank_simulations
from tests.benchmarks.timing import best_time, duration
from tests.definitions import DATA
from tests.sbc import toy_model

N_SIMS = (20, 100, 500, 2000)
# Studies are parameters of one call. Fits are dear and truths are not, so each set of fits is
# ranked against several sets of truths.
N_FITS, N_TRUTHS = 25, 20


def chains(rng, n_sims, shape, correlation):
    """Standard normal (sim, chain, draw, study) AR(1) draws. `correlation` may vary by sim."""
    draws = rng.standard_normal((n_sims, N_FITS, *shape), np.float32)
    correlation = np.broadcast_to(correlation, n_sims)
    for value in set(correlation) - {0}:
        noise = draws[correlation == value]
        noise[..., 1:] *= np.sqrt(1 - value**2)
        draws[correlation == value] = signal.lfilter([1], [1, -value], noise)
    return np.moveaxis(draws, 1, -1)


def normal(correlation=0, shape=(2, 400)):
    return lambda rng, n_sims: (chains(rng, n_sims, shape, correlation), lambda z: z)


def mixed_speeds(rng, n_sims):
    return chains(rng, n_sims, (2, 400), rng.choice([0, 0.5, 0.9, 0.95], n_sims)), lambda z: z


def discrete(levels, correlation=0, stored=float):
    """Cut at normal quantiles onto the grid k/7, whose draws are `stored` in another precision."""

    def make(rng, n_sims):
        cuts = stats.norm.ppf(levels)
        draws = np.searchsorted(cuts, chains(rng, n_sims, (2, 100), correlation))
        grid = np.array([stored(k / 7) for k in range(len(cuts) + 1)])
        return grid[draws], lambda z: np.searchsorted(cuts, z) / 7

    return make


def unequal(rng, n_sims):
    draws = chains(rng, n_sims, (1, 400), 0.5)
    lengths = np.exp(rng.uniform(0, np.log(400), n_sims)).astype(int)
    return [fit[:, :length] for fit, length in zip(draws, lengths, strict=True)], lambda z: z


CORRECT = {
    "Independent, 2 × 400": normal(),
    "Independent, 1 × 4": normal(shape=(1, 4)),
    "AR(0.3), 2 × 50": normal(0.3, (2, 50)),
    "AR(0.6), 2 × 400": normal(0.6),
    "AR(0.9), 2 × 400": normal(0.9),
    "AR(0.97), 2 × 1,000": normal(0.97, (2, 1000)),
    "AR(0) to AR(0.95), by fit": mixed_speeds,
    "AR(0.5), 1 to 400 draws, by fit": unequal,
    "Binary, 10% ones": discrete([0.9]),
    "8 values k/7, AR(0.7), float32": discrete(np.arange(1, 8) / 8, 0.7, np.float32),
    "8 values k/7, 6 digits": discrete(np.arange(1, 8) / 8, 0, lambda x: float(f"{x:.6g}")),
}


def repeated_pvalues(rng, n_sims, draws, transform):
    """The steps of `sbc.ranks` for several sets of truths, with the fits measured only once."""
    measured = None
    for _ in range(N_TRUTHS):
        truth = transform(rng.standard_normal((n_sims, N_FITS)))
        simulations = read_simulations(truth, draws, "posterior", None)
        measured = measured or measure(simulations, measure_mixing)
        scaled, _ = rank_simulations(simulations, measured, "auto", rng)
        pvalues = sbc.uniformity_test(scaled.ranks, max_rank=scaled.max_rank)[:, 1]
        yield pvalues, count_unconverged(measured, lengths_of(simulations).left(1)) > 0


def level_rows():
    yield "Correct fits", *(f"{n_sims:,} simulations" for n_sims in N_SIMS), "Unconverged fits"
    for number, (name, make) in enumerate(CORRECT.items()):
        cells, unconverged = [], []
        for n_sims in N_SIMS:
            rng, pvalues = np.random.default_rng([number, n_sims]), []
            for _ in range(2):
                for found, flags in repeated_pvalues(rng, n_sims, *make(rng, n_sims)):
                    pvalues.append(found)
                    unconverged.append(flags)
            cells.append(f"{np.mean(np.less(pvalues, 0.05)):.1%}")
        yield name, *cells, f"{np.concatenate(unconverged).mean():.1%}"


def rescaled(rng, draws):
    return draws * rng.uniform(1.15, 1.4, N_FITS) ** rng.choice([-1, 1], N_FITS)


def shifted(rng, draws):
    return draws + rng.uniform(0.15, 0.4, N_FITS) * rng.choice([-1, 1], N_FITS)


def without_a_tail(rng, draws):
    missed = rng.uniform(0.03, 0.1, N_FITS)
    cut = stats.norm.ppf(missed + (1 - missed) * stats.norm.cdf(draws))
    return cut * rng.choice([-1, 1], N_FITS)


def partly_stuck(rng, draws):
    stuck = rng.random((len(draws), 1, 1, N_FITS)) < rng.uniform(0.1, 0.3, N_FITS)
    return np.where(stuck, 0.01 * draws.cumsum(axis=2) + draws[:, :1, :1], draws)


def beside_a_slow_one(rng, draws):
    slow = chains(rng, len(draws), draws.shape[1:3], 0.97)[..., :1]
    return np.concatenate([without_a_tail(rng, draws), slow], axis=-1)


def with_a_short_fit(rng, draws):
    fits = list(without_a_tail(rng, draws))
    sim = rng.integers(len(fits))
    fits[sim] = fits[sim][:1, : rng.integers(1, 6)]
    return fits


FAULTS = {
    "15–40% too wide or narrow": (rescaled, 0),
    "The same, AR(0.9)": (rescaled, 0.9),
    "Shifted by 0.15–0.4 sd": (shifted, 0),
    "10–30% of the fits barely move": (partly_stuck, 0),
    "Misses a tail of 3–10%": (without_a_tail, 0),
    "The same, beside an AR(0.97) parameter": (beside_a_slow_one, 0),
    "The same, with one fit of 1 to 5 draws": (with_a_short_fit, 0),
}


def power_rows():
    yield "Fault", *(f"{n_sims:,} simulations" for n_sims in N_SIMS)
    for name, (spoil, correlation) in FAULTS.items():
        cells = []
        for n_sims in N_SIMS:
            rng, pvalues = np.random.default_rng(n_sims), []
            for _ in range(8 if n_sims < 2000 else 2):
                draws = spoil(rng, chains(rng, n_sims, (2, 300), correlation))
                truth = rng.standard_normal((n_sims, draws[0].shape[-1]))
                table = sbc.summary(sbc.ranks(truth, draws, rng=rng))
                pvalues.append(table["pvalue"][:N_FITS])
            cells.append(f"{np.mean(np.less(pvalues, 0.05)):.0%}")
        yield name, *cells


def eight_schools_rows():
    yield "Centered eight schools, `tau`", "p < 0.05", "p < 0.005"
    stored = dict(np.load(DATA / "sbc_eight_centered.npz"))
    rng = np.random.default_rng(0)
    for n_sims in (50, 100, 150):
        subsets = [rng.choice(len(stored["truth"]), n_sims, replace=False) for _ in range(1000)]
        ranks = (sbc.ranks(stored["truth"][s], stored["draws"][s], rng=rng) for s in subsets)
        pvalues = [sbc.uniformity_test(found).sel(stat="pvalue").item() for found in ranks]
        shares = (f"{np.mean(np.less(pvalues, level)):.0%}" for level in (0.05, 0.005))
        yield f"{n_sims} of 200 simulations", *shares


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f} MB"


def runner_rows():
    run = functools.partial(sbc.run, toy_model.simulate, toy_model.fit, 200, progressbar=False)

    def per_simulation(work):
        return duration(best_time(work) / 200)

    def with_checkpoint(**options):
        with tempfile.TemporaryDirectory() as folder:
            run(checkpoint=folder, **options)

    yield "The runner with an instant model", "Cost"
    yield "Per simulation", per_simulation(run)
    yield "With a checkpoint", per_simulation(with_checkpoint)
    derived = functools.partial(with_checkpoint, quantities=toy_model.log_likelihood)
    yield "With a checkpoint and a derived quantity", per_simulation(derived)
    with ThreadPoolExecutor(2) as threads:
        yield "On two threads", per_simulation(lambda: run(executor=threads))
    with tempfile.TemporaryDirectory() as folder:
        run(checkpoint=folder)
        yield "Resuming, per saved simulation", per_simulation(lambda: run(checkpoint=folder))
        derive = functools.partial(run, checkpoint=folder, quantities=toy_model.log_likelihood)
        yield "The same with `quantities`", per_simulation(derive)
    for keep_draws in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            wide = functools.partial(
                sbc.run,
                lambda rng: ({"a": rng.standard_normal(30)}, None),
                lambda _, rng: {"a": rng.standard_normal((4, 1000, 30))},
                200,
                checkpoint=folder,
                keep_draws=keep_draws,
                progressbar=False,
            )
            yield f"Peak memory, 200 fits of 1 MB, `keep_draws={keep_draws}`", peak_megabytes(wide)
