"""A conjugate normal model, importable by worker processes."""

import os
import signal
import sys
from pathlib import Path

import arviz_localrhat as alr


def simulate(rng):
    truth = {"mu": rng.normal(), "effects": rng.normal(size=2)}
    return truth, rng.normal(truth["mu"], size=3)


def fit(y, rng):
    return {"mu": rng.normal(y.sum() / 4, 0.5, (2, 50)), "effects": rng.normal(size=(2, 50, 2))}


def fragile_fit(y, rng):
    if y[0] > 1.5:
        raise RuntimeError("bad initial values")
    return fit(y, rng)


def prior_fit(y, rng):
    return {"mu": rng.normal(size=(2, 50)), "effects": rng.normal(size=(2, 50, 2))}


def log_likelihood(params, y):
    return {"log_lik": -0.5 * ((y - params["mu"][..., None]) ** 2).sum(axis=-1)}


def watched_fit(y, rng):
    """Log each call, and send this process a signal during one of them."""
    log = Path(os.environ["FIT_LOG"])
    with log.open("a") as file:
        file.write(f"{y[0]}\n")
    if len(log.read_text().splitlines()) == 8:
        os.kill(os.getpid(), getattr(signal, os.environ["FIT_SIGNAL"]))
    return fit(y, rng)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    alr.sbc.run(simulate, watched_fit, 12, checkpoint=sys.argv[1], rng=5)
