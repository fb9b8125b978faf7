"""How many digits each statistic of the summary keeps, and how many it shows."""

import numpy as np

from .options import LEGACY, Options, Rounding

#: The columns added to ArviZ's, and the fewest decimals that each keeps.
OWN_DECIMALS = {"r_hat_inf": 3, "r_hat_inf_q": 4, "flagged": 0}

_LEGACY_DECIMALS = {"ess_bulk": 0, "ess_tail": 0, "r_hat": 2}
# The powers of ten up to this one are exact in binary.
_EXACT_POWER = 22


def rounds_display_only(options: Options) -> bool:
    """Whether the table holds exact values and rounds them when it is shown."""
    return options.automatic and not LEGACY and options.fmt != "xarray"


def stored(statistic: str, values: np.ndarray, options: Options) -> np.ndarray:
    """Round a statistic as the installed ArviZ does before it returns its table."""
    rounding = options.rounding
    if LEGACY and options.automatic and options.fmt != "xarray":
        rounding = _LEGACY_DECIMALS.get(statistic, 3) if options.fmt == "wide" else 3
    if rounding is None or rounds_display_only(options):
        return values
    if statistic in OWN_DECIMALS:
        asked = rounding if isinstance(rounding, int) else 0
        return values.round(max(OWN_DECIMALS[statistic], asked))
    if LEGACY:
        return _round_as_numpy(values, np.asarray(rounding))
    return _round_as_python(values, rounding)


def shown(
    statistic: str, values: np.ndarray, errors: np.ndarray | None, rounding: Rounding
) -> np.ndarray:
    """Write (line, parameter) values of a statistic by the rules of ArviZ 1.x, as Python strings.

    A value with a finite Monte Carlo error ends at the leading digit of twice that error.
    """
    if statistic.startswith("ess_") or statistic == "min_ss":
        return _written(np.floor(values), ".0f")
    if statistic == "r_hat" or statistic in OWN_DECIMALS:
        return _written(values, f".{OWN_DECIMALS.get(statistic, 2)}f")
    if errors is None:
        return _written(_round_as_python(values, rounding), "g")
    known, decimals = np.isfinite(errors), -_magnitude(2 * errors)
    rounded = _round_as_numpy(values, decimals)
    rounded[:, ~known] = _round_as_python(values[:, ~known], rounding)
    texts = _written(rounded, "g")
    texts[:, decimals < 0] = _written(values[:, decimals < 0], ".2e")
    return texts


def _written(values: np.ndarray, style: str) -> np.ndarray:
    """Write each distinct value once. They are told apart by their bits, since -0.0 has a sign."""
    bits, places = np.unique(values.view(np.int64), return_inverse=True)
    texts = ((f"%{style} " * len(bits)) % tuple(bits.view(float).tolist())).split()
    return np.array(texts, object)[places].reshape(values.shape)


def _magnitude(values: np.ndarray) -> np.ndarray:
    """Return the power of ten of each leading digit, or 0 where there is none."""
    has_digits = np.isfinite(values) & (values != 0)
    return np.floor(np.log10(np.abs(np.where(has_digits, values, 1)))).astype(int)


@np.errstate(all="ignore")
def _round_as_numpy(values: np.ndarray, decimals: np.ndarray) -> np.ndarray:
    """Scale, round and scale back, as `numpy.round` does, with each value's own decimals."""
    power = 10.0 ** np.abs(decimals)
    fine, coarse = np.rint(values * power) / power, np.rint(values / power) * power
    rounded = np.where(decimals >= 0, fine, coarse)
    return np.where(np.isfinite(rounded), rounded, values)


@np.errstate(all="ignore")
def _round_as_python(values: np.ndarray, rounding: Rounding) -> np.ndarray:
    """Round as the built-in `round` does, which is asked only where scaling could mislead."""
    if rounding is None:
        return values
    if isinstance(rounding, str):
        decimals = int(rounding[:-1]) - 1 - _magnitude(values)
    else:
        decimals = np.full(values.shape, rounding)
    rounded = _round_as_numpy(values, decimals)
    scaled = np.abs(values) * 10.0**decimals
    near_a_half = np.abs(scaled - np.floor(scaled) - 0.5) <= 1e-15 * scaled
    for at in np.flatnonzero(near_a_half | (np.abs(decimals) > _EXACT_POWER)):
        rounded.flat[at] = round(float(values.flat[at]), int(decimals.flat[at]))
    # ArviZ gives an exact zero no sign.
    return np.where(values == 0, 0.0, rounded)
