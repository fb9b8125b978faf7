"""The options of the installed ``az.summary``, with its defaults, names and conventions."""

import functools
import inspect
import numbers
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import arviz as az

from ..._checks import check_choice, listing
from ..._core.estimates import Interval
from ..._core.precision import Conventions

#: Decimals, significant digits such as "2g", or None for no rounding.
Rounding: TypeAlias = int | str | None

#: Whether ArviZ 0.23 is installed, and not 1.x.
LEGACY = az.__version__.startswith("0.")

_KINDS = ("all", "stats", "diagnostics")
_MEDIAN_KINDS = ("all_median", "stats_median", "diagnostics_median")
_LAYOUT_OPTIONS = {"fmt", "round_to", "labeller"}
# With any other option, ArviZ computes the statistics.
_COMPUTED_OPTIONS = {"kind", "ci_prob", "ci_kind", "hdi_prob", "skipna", "stat_funcs"}


@dataclass(frozen=True)
class Options:
    """What to compute, and how to lay it out."""

    #: The title of each column that is computed here, by the column's name, in ArviZ's order.
    titles: dict[str, str]
    #: The options that make ``az.summary`` compute the other statistics, if there are any.
    delegated: dict[str, Any] | None
    #: Whether the fit is checked.
    diagnostics: bool
    interval: Interval
    conventions: Conventions
    skipna: bool
    fmt: str
    labeller: Any
    rounding: Rounding
    #: Whether the user left the rounding to ArviZ's rules.
    automatic: bool


def read_options(given: dict[str, Any]) -> Options:
    """Check the options, and fill in the rest from ArviZ's defaults and rcParams."""
    defaults = _defaults()
    if unknown := given.keys() - defaults.keys():
        raise TypeError(
            f"summary got {listing(sorted(unknown))}, which the summary of ArviZ "
            f"{az.__version__} does not take. It takes {listing(defaults)}."
        )
    options = defaults | given
    kind, fmt = options["kind"], str(options["fmt"]).lower()
    check_choice("kind", kind, _KINDS if LEGACY else (*_KINDS, *_MEDIAN_KINDS, "mc_diagnostics"))
    check_choice("fmt", fmt, ("wide", "long", "xarray"))
    interval = _interval(options)

    statistical = {name: given[name] for name in given.keys() - _LAYOUT_OPTIONS}
    others = statistical.keys() - _COMPUTED_OPTIONS
    titles, delegated = _titles(kind, interval), None
    if kind not in _KINDS or any(_differs(given[name], defaults[name]) for name in others):
        titles, delegated = {}, statistical
    elif options.get("stat_funcs"):
        delegated = {"stat_funcs": options["stat_funcs"], "extend": False}

    return Options(
        titles=titles,
        delegated=delegated,
        diagnostics=not kind.startswith("stats"),
        interval=interval,
        conventions=installed_conventions(),
        skipna=bool(options["skipna"]),
        fmt=fmt,
        labeller=options.get("labeller"),
        rounding=_rounding(options["round_to"]),
        automatic=not _differs(options["round_to"], defaults["round_to"]),
    )


def installed_conventions() -> Conventions:
    """Return the details in which the installed ArviZ's diagnostics are its own."""
    if LEGACY:
        return Conventions(tails=(0.05, 0.95), legacy=True)
    # ArviZ 1.x takes these from its rcParams, whatever the option `ci_prob` says.
    prob = az.rcParams["stats.ci_prob"]
    return Conventions(tails=(1 - prob, prob), legacy=False)


@functools.cache
def _defaults() -> dict[str, Any]:
    parameters = inspect.signature(az.summary).parameters
    return {name: parameter.default for name, parameter in parameters.items() if name != "data"}


def _differs(value: Any, default: Any) -> bool:
    return type(value) is not type(default) or value != default


def _interval(options: dict[str, Any]) -> Interval:
    name = "hdi_prob" if LEGACY else "ci_prob"
    prob = az.rcParams["stats.ci_prob"] if options[name] is None else options[name]
    if not isinstance(prob, numbers.Real) or not 0 < float(prob) <= 1:
        raise ValueError(f"{name} must be a number above 0 and at most 1; got {prob!r}.")
    if LEGACY:
        return Interval("hdi", float(prob))
    check_choice("ci_kind", options["ci_kind"], ("eti", "hdi", None))
    return Interval(options["ci_kind"] or az.rcParams["stats.ci_kind"], float(prob))


def _titles(kind: str, interval: Interval) -> dict[str, str]:
    if LEGACY:
        outside = 1 - interval.prob
        lower, upper = f"hdi_{100 * outside / 2:g}%", f"hdi_{100 * (1 - outside / 2):g}%"
        diagnostics = ["mcse_mean", "mcse_sd", "ess_bulk", "ess_tail", "r_hat"]
    else:
        stem = f"{interval.kind}{int(interval.prob * 100)}"
        lower, upper = f"{stem}_lb", f"{stem}_ub"
        diagnostics = ["ess_bulk", "ess_tail", "r_hat", "mcse_mean", "mcse_sd"]
    titles: dict[str, str] = {}
    if kind != "diagnostics":
        titles |= {"mean": "mean", "sd": "sd", "lower": lower, "upper": upper}
    if kind != "stats":
        titles |= {name: name for name in diagnostics}
    return titles


def _rounding(round_to: Any) -> Rounding:
    if isinstance(round_to, numbers.Integral):
        return int(round_to)
    if round_to in ("none", "None") or (LEGACY and round_to is None):
        return None
    if not LEGACY and round_to in ("auto", None):
        return az.rcParams["stats.round_to"]
    if not LEGACY and re.fullmatch(r"\d+g", str(round_to)):
        return round_to
    words = "'none'" if LEGACY else "significant digits such as '2g', 'auto', 'none'"
    raise ValueError(f"round_to must be a number of decimals, {words} or None; got {round_to!r}.")
