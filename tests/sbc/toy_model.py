"""A conjugate normal model, importable by worker processes."""

import contextlib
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


def swallowing_fit(y, rng):
    """Get Ctrl-C in simulation 3 of seed 5, and return what there is, as pm.sample does."""
    draws = fit(y, rng)
    if -0.4 < y[0] < -0.3:
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        return {name: values[:, :3] for name, values in draws.items()}
    return draws


def handle_interrupts():
    """Undo a shell's choice to have its background jobs ignore SIGINT."""
    return signal.signal(signal.SIGINT, signal.default_int_handler)


if __name__ == "__main__":
    handle_interrupts()
    alr.sbc.run(simulate, watched_fit, 12, checkpoint=sys.argv[1], rng=5)
