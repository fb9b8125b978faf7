"""Faults to plant in (chain, draw) standard normal draws, each with a random chain, place and size.

A fault's size is from 1 to 1.25 times the stated one. Those that a longer run shows more clearly
are stated for 1,000 draws a chain, and scaled by √(1000 / draws).
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from tests.chains import CONVERGED, autoregressive, without_lowest


class Planting(NamedTuple):
    rng: np.random.Generator
    draws: np.ndarray
    chain: int
    #: From 1 to 1.25.
    factor: float

    @property
    def size(self):
        return self.factor * np.sqrt(1000 / self.draws.shape[1])

    def stretch(self, length):
        start = self.rng.integers(self.draws.shape[1] - round(length) + 1)
        return slice(start, start + round(length))

    def ramp(self, low, high):
        return np.linspace(low, high, self.draws.shape[1])[:: self.rng.choice([1, -1])]


def missed_tail(p):
    p.draws[p.chain] = without_lowest(p.draws[p.chain], 0.05 * p.size**2 / p.factor)


def too_wide(p):
    p.draws[p.chain] *= 1.25**p.size


def too_narrow(p):
    p.draws[p.chain] *= 0.8**p.size


def shifted(by):
    def plant(p):
        p.draws[p.chain] += by * p.size

    return plant


def skipped_middle(p):
    share, levels = 0.1 * p.size, special.ndtr(p.draws[p.chain])
    levels *= 1 - share
    p.draws[p.chain] = special.ndtri(levels + share * (levels > p.rng.uniform(0.25, 0.65)))


def stuck(p):
    stay = p.draws[p.chain, p.stretch(60 * p.factor)]
    jitter = p.rng.choice([0, 1e-6, 0.01, 0.05])
    stay[:] = p.rng.uniform(-3, 3) + jitter * stay


def excursion(p):
    p.draws[p.chain, p.stretch(25 * p.factor)] += p.rng.uniform(6, 10)


def leftover_warmup(p):
    time = np.linspace(0, 1, round(20 * p.factor), endpoint=False)
    fall = 1 - time if p.rng.random() < 0.5 else np.exp(-p.rng.uniform(3, 4) * time)
    chains = np.arange(len(p.draws)) if p.rng.random() < 0.5 else [p.chain]
    heights = p.rng.uniform(8, 12, len(chains)) * p.rng.choice([1, 1, -1], len(chains))
    p.draws[chains, : len(time)] += np.outer(heights, fall)


def shared_hump(p):
    span = p.draws[:, p.stretch(p.rng.uniform(0.3, 1) * p.draws.shape[1])]
    span += 0.6 * p.size * np.sin(np.linspace(0, np.pi, span.shape[1]))


def shared_drift(p):
    p.draws[:] += p.size * p.ramp(-0.25, 0.25)


def single_drift(p):
    p.draws[p.chain] += p.size * (p.ramp(-0.5, 0.5) + p.rng.uniform(-0.1, 0.1))


def scale_drift(p):
    p.draws[p.chain] *= p.ramp(0.4, 1.5) ** p.size


#: Each fault: how to plant it, the number of chains, and the reasons that describe it.
FAULTS = {
    "One chain misses a 5% tail": (missed_tail, 4, {"chains_differ"}),
    "One chain 25% too wide": (too_wide, 4, {"chains_differ"}),
    "One chain 20% too narrow": (too_narrow, 4, {"chains_differ"}),
    "One chain shifted by 0.3 sd": (shifted(0.3), 4, {"chains_differ"}),
    "One of two chains shifted by 0.4 sd": (shifted(0.4), 2, {"chains_differ"}),
    "One chain skips a middle 10%": (skipped_middle, 4, {"chains_differ"}),
    "One chain stuck for 60 draws, exactly or nearly": (stuck, 4, {"stuck", "warmup"}),
    "One chain 8 sd away for 25 draws": (excursion, 4, {"stuck", "warmup"}),
    "20 leftover warm-up draws, falling from 10 sd": (leftover_warmup, 4, {"warmup"}),
    "All chains rise by 0.6 sd and come back": (shared_hump, 4, {"drift"}),
    "All chains drift by 0.5 sd": (shared_drift, 4, {"drift"}),
    "One chain drifts by 1 sd": (single_drift, 4, {"drift"}),
    "One chain's scale drifts from 0.4 to 1.5": (scale_drift, 4, {"drift"}),
}
SHAPES = (lambda x: x, np.negative, np.exp, lambda x: 1e3 + 0.01 * x, np.sinh)


def faulty_run(rng, name, n_parameters=100, n_draws=None, factor=None):
    """Return (chain, draw, parameter) AR(0.3) draws, and the parameter that has the fault."""
    plant, n_chains, _ = FAULTS[name]
    n_draws = n_draws or rng.integers(700, 2001)
    draws = autoregressive(rng, (n_chains, n_draws, n_parameters), 0.3)
    row = rng.integers(n_parameters)
    plant(Planting(rng, draws[..., row], rng.integers(n_chains), factor or rng.uniform(1, 1.25)))
    draws[..., row] = SHAPES[rng.integers(len(SHAPES))](draws[..., row])
    return draws, row


def reasons(report):
    """The reasons for which a report fails a fit."""
    findings = report.findings
    return set(findings["reason"][findings["severity"] == "error"])


#: Converged runs of every kind.
SOUND = CONVERGED | {
    "rare events, 1% and 0.1%": lambda rng, shape: (
        rng.random(shape) < rng.choice([1e-2, 1e-3], shape[2:])
    ),
    "log-normal AR(0.5)": lambda rng, shape: np.exp(3 * autoregressive(rng, shape, 0.5)),
}
