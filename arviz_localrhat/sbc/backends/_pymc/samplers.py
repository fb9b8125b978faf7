"""Choose the sampler that ``pm.sample`` would, and run it without compiling it again."""

import contextlib
import importlib.util
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pymc as pm
import pytensor
from pymc.sampling.mcmc import assign_step_methods
from pymc.step_methods.arraystep import PopulationArrayStepShared
from pytensor.compile.mode import get_mode

from ...._data.fit import read_fit
from ..protocol import Arrays
from ..quiet import quiet
from ..workers import COMPILING
from .advi import Advi
from .nutpie import Nutpie
from .steps import JitteredNuts, Steps, assign

#: Takes the shared variables' new values and a seed; returns the draws and their statistics.
Sampler: TypeAlias = Callable[[dict[Any, np.ndarray], int], tuple[Arrays, Arrays]]

_REUSABLE_INITS = ("auto", "jitter+adapt_diag", "adapt_diag")


@contextlib.contextmanager
def compiling(model: pm.Model) -> Iterator[None]:
    """Give this thread PyTensor to itself, in the model's context and without its logs."""
    # Code from Numba's cache rounds otherwise than fresh code, so a resume would get other draws.
    uncached = pytensor.config.change_flags(numba__cache=False)
    with COMPILING, uncached, quiet("pymc"), warnings.catch_warnings(), model:
        warnings.filterwarnings(
            "ignore", module=r"(jax|numba|numpy|numpyro|nutpie|pymc|pytensor)\b"
        )
        yield


def make_sampler(model: pm.Model, names: Sequence[str], given: dict[str, Any]) -> Sampler:
    """Return a sampler of the variables in `names`."""
    options = dict(given)
    options["compile_kwargs"] = dict(options.get("compile_kwargs", {}))
    if backend := options.pop("backend", None):
        options["compile_kwargs"]["mode"] = get_mode("cvm" if backend == "c" else backend)
    if "method" in options:
        return Advi(model, names, **options)

    library, init = options.pop("nuts_sampler"), options.pop("init", "auto")
    recipes = options.pop("step", [])
    if (
        library in ("numpyro", "blackjax")
        or (library != "nutpie" and init not in _REUSABLE_INITS)
        or options.keys() & {"callback", "trace"}
        or any(issubclass(recipe.kind, PopulationArrayStepShared) for recipe in recipes)
    ):
        return WholeCall(model, names, given)

    options["nuts"] = options.get("nuts", {}) | options.pop("nuts_sampler_kwargs", {})
    if "target_accept" in options:
        options["nuts"]["target_accept"] = options.pop("target_accept")
    cores = options.pop("cores", None)
    for name in ("n_init", "blas_cores"):
        options.pop(name, None)
    if library == "nutpie" and not model.discrete_value_vars:
        return Nutpie(model, names, cores=cores, **options)

    provided, selected = assign_step_methods(model, [r.build(model) for r in recipes] or None)
    only_nuts = not provided and list(selected) == [pm.NUTS]
    if library == "nutpie":
        raise ValueError("nutpie cannot sample discrete variables: leave out nuts_sampler.")
    if not only_nuts:
        return Steps(model, names, provided, selected, **options)
    if library is None and init == "auto" and _pymc_would_pick_nutpie(options):
        return Nutpie(model, names, cores=cores, **options)
    return JitteredNuts(model, names, jitter=init != "adapt_diag", **options)


def _pymc_would_pick_nutpie(options: dict[str, Any]) -> bool:
    linker = type(get_mode(options["compile_kwargs"].get("mode")).linker).__name__
    return (
        importlib.util.find_spec("nutpie") is not None
        and linker in ("NumbaLinker", "JAXLinker")
        and isinstance(options.get("initvals", {}), dict)
    )


class WholeCall:
    """Calls ``pm.sample`` for each fit: for the samplers that compile their data in."""

    def __init__(self, model: pm.Model, names: Sequence[str], options: dict[str, Any]) -> None:
        self._model, self._names, self._options = model, list(names), options

    def __call__(self, data: dict[Any, np.ndarray], seed: int) -> tuple[Arrays, Arrays]:
        """Fit the data."""
        with compiling(self._model):
            assign(data)
            steps = [recipe.build(self._model) for recipe in self._options.get("step", [])]
            # One core, since a worker may not be allowed to start processes.
            options = self._options | {"step": steps or None, "cores": 1, "progressbar": False}
            result = pm.sample(
                random_seed=seed, var_names=self._names, compute_convergence_checks=False, **options
            )
        draws = {name: result.posterior[name].values for name in self._names}
        return draws, dict(read_fit(result).stats)
