"""CmdStanPy's results, and the CSV files behind them."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..._checks import listing
from ..group import Group
from .arrays import label_arrays
from .dicts import flatten
from .source import GroupReader, Layout, Source, is_a

#: ArviZ's names for the columns whose own, without the underscores, it does not use.
_ARVIZ_NAMES = {
    "accept_stat__": "acceptance_rate",
    "divergent__": "diverging",
    "n_leapfrog__": "n_steps",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
}
_DTYPES = {"divergent__": bool, "n_leapfrog__": int, "treedepth__": int}
_CHAIN_NUMBER = re.compile(r"[_-]\d+$")


def is_stan_fit(data: object) -> bool:
    """Whether `data` is a result of CmdStanPy."""
    kinds = ("MCMC", "GQ", "VB", "Pathfinder", "Laplace", "MLE")
    return is_a(data, "cmdstanpy", *(f"CmdStan{kind}" for kind in kinds))


def open_stan_fit(fit: Any) -> Source:
    """Open any result of CmdStanPy that has draws. An approximation is one chain."""
    if is_a(fit, "cmdstanpy", "CmdStanMLE"):
        raise ValueError(
            "This is the result of Stan's optimizer, which has no draws. Use model.sample(...), or "
            "model.laplace_sample(...) for draws around the mode."
        )
    if is_a(fit, "cmdstanpy", "CmdStanMCMC"):
        return Source(_sampler_groups(fit))
    draws = fit.variational_sample if is_a(fit, "cmdstanpy", "CmdStanVB") else fit.draws()
    # Only generated quantities come in chains. None of these has a sampler's statistics.
    draws = draws if draws.ndim == 3 else draws.reshape(-1, 1, draws.shape[-1])
    return Source({"posterior": functools.partial(_read_variables, fit.metadata.stan_vars, draws)})


def _sampler_groups(fit: Any) -> dict[str, GroupReader]:
    parts = {"": fit.draws()}
    if fit._save_warmup:
        parts["warmup_"] = fit.draws(inc_warmup=True)[: fit.num_draws_warmup]
    variables = fit.metadata.stan_vars
    groups: dict[str, GroupReader] = {}
    for prefix, draws in parts.items():
        groups[f"{prefix}posterior"] = functools.partial(_read_variables, variables, draws)
        groups[f"{prefix}sample_stats"] = functools.partial(_read_statistics, fit, draws)
        if "log_lik" in variables:
            only = {"log_lik": variables["log_lik"]}
            groups[f"{prefix}log_likelihood"] = functools.partial(_read_variables, only, draws)
    return groups


def _read_variables(variables: Mapping[str, Any], draws: np.ndarray, layout: Layout) -> Group:
    """Read (draw, chain, column) values. A tuple becomes one variable for each of its parts."""
    arrays = {
        name: variable.extract_reshape(draws, object=not variable.contents).swapaxes(0, 1)
        for name, variable in variables.items()
    }
    return label_arrays(flatten(arrays), layout.known().dims)


def _read_statistics(fit: Any, draws: np.ndarray, layout: Layout) -> Group:
    arrays = {}
    for name, variable in fit.metadata.method_vars.items():
        values = variable.extract_reshape(draws).T.astype(_DTYPES.get(name, float))
        arrays[_ARVIZ_NAMES.get(name, name.removesuffix("__"))] = values
    group = label_arrays(arrays, layout.known().dims)
    # CmdStanPy 2 moved the sampler's settings.
    old_settings = getattr(fit.metadata, "cmdstan_config", None)
    limit = old_settings.get("max_depth") if old_settings else fit.config.method_config.max_depth
    group.attrs = {"max_depth": limit}
    return group


def open_stan_files(paths: Path | list[Path]) -> Source:
    """Open the fit in a folder, the fit that a CSV file belongs to, or exactly some files."""
    shown = listing(paths if isinstance(paths, list) else [paths], 4)
    try:
        import cmdstanpy
    except ImportError as error:
        raise ImportError(
            f"CmdStan's CSV files, as in {shown}, are read by CmdStanPy: pip install cmdstanpy. "
            "CmdStan itself is not needed. For any other CSV file, pass pd.read_csv(path)."
        ) from error
    try:
        if hasattr(cmdstanpy, "from_output_files"):
            fit = cmdstanpy.from_output_files(_with_settings(paths))
        else:
            fit = cmdstanpy.from_csv(_in_order_of_chains(paths))
        if edited := [name for name in fit.column_names if name != name.strip()]:
            raise ValueError(f"The header has spaces in {listing(edited, 3)}.")
        source = open_stan_fit(fit)
    except Exception as error:
        raise ValueError(
            f"Cannot read {shown} as one fit of CmdStan: {error}\n"
            "CmdStanPy needs the files of a finished run as CmdStan wrote them, and from version 2 "
            "on the *_config.json files of save_cmdstan_config=1. Other CSV files can be passed as "
            "a list of tables, one for each chain and without its warm-up:\n"
            '    [pd.read_csv(path, comment="#") for path in paths]'
        ) from error
    if isinstance(paths, Path):
        _refuse_lost_chains([Path(name) for name in getattr(fit, "csv_files", ())])
    return source


def _with_settings(paths: Path | list[Path]) -> Path | list[Path]:
    """Add to a list the JSON files of the settings, which each chain has or all share."""
    if isinstance(paths, Path):
        return paths
    stems = [(path, stem) for path in paths for stem in (path.stem, _run_name(path))]
    settings = {path.with_name(f"{stem}_config.json") for path, stem in stems}
    return paths + sorted(path for path in settings - set(paths) if path.exists())


def _in_order_of_chains(paths: Path | list[Path]) -> list[str]:
    """List the files for CmdStanPy 1, which takes them in any order that it finds them in."""
    if isinstance(paths, Path):
        paths = list(paths.glob("*.csv")) if paths.is_dir() else [paths]
    return sorted(map(str, paths), key=lambda name: (len(name), name))


def _refuse_lost_chains(read: list[Path]) -> None:
    """CmdStanPy finds chains by their JSON files, and passes over a chain that has none."""
    if not read:
        return
    names = {path.name for path in read}
    siblings = [path for path in read[0].parent.glob("*.csv") if path.name not in names]
    if lost := sorted(path for path in siblings if _is_same_run(path, read[0])):
        raise ValueError(
            f"{listing(lost)} is named like a chain of this fit, but CmdStanPy did not read it: "
            "its *_config.json file is missing, or is of another run. Restore that file, or "
            "pass a list of the CSV files that you mean."
        )


def _is_same_run(path: Path, other: Path) -> bool:
    return bool(_CHAIN_NUMBER.search(path.stem)) and _run_name(path) == _run_name(other)


def _run_name(path: Path) -> str:
    return _CHAIN_NUMBER.sub("", path.stem)
