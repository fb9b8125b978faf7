"""Settle the options of ``pm.sample`` in the user's process, so that all workers agree."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pymc as pm
from pymc.sampling.parallel import _cpu_count
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import BlockedStep, CompoundStep
from pymc.step_methods.hmc.base_hmc import BaseHMC

from ...._checks import check_choice, check_count
from ..simulation import check_no_seed

#: These choose what is shown or returned, and leave the draws as they are.
_WITHOUT_EFFECT = (
    "compute_convergence_checks",
    "discard_tuned_samples",
    "idata_kwargs",
    "keep_warning_stat",
    "mp_ctx",
    "progressbar",
    "progressbar_theme",
    "quiet",
    "return_inferencedata",
)


@dataclass(frozen=True)
class StepRecipe:
    """A step method's arguments. The step itself has the real data compiled into it."""

    kind: type
    names: list[str]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def build(self, model: pm.Model) -> Any:
        """Return the same step for `model`."""
        variables = {v.name: v for v in (*model.value_vars, *model.free_RVs)}
        return self.kind([variables[n] for n in self.names], *self.args, **self.kwargs, model=model)


def _step_recipes(step: Any) -> Iterator[StepRecipe]:
    if isinstance(step, list | tuple | CompoundStep):
        for part in getattr(step, "methods", step):
            yield from _step_recipes(part)
    elif isinstance(step, BlockedStep):
        (variables, *args), kwargs = step.__getnewargs_ex__()
        kwargs = {name: value for name, value in kwargs.items() if name != "model"}
        yield StepRecipe(type(step), [v.name for v in variables], tuple(args), kwargs)
    else:
        raise TypeError(f"step must be a step method or a list of them; got {step!r}.")


def portable_options(given: dict[str, Any]) -> dict[str, Any]:
    """Return the options with their defaults filled in and each under one name."""
    check_no_seed(given)
    options = {k: v for k, v in given.items() if k not in _WITHOUT_EFFECT and v is not None}
    options["draws"] = check_count("draws", options.get("draws", 1000), 1)
    if "method" in options:
        check_choice("method", options["method"], ("advi", "fullrank_advi"))
        return options
    defaults = inspect.signature(pm.sample).parameters
    steps = {getattr(method, "name", None) for method in STEP_METHODS}
    of_nuts = inspect.signature(pm.NUTS.__init__).parameters
    of_hmc = inspect.signature(BaseHMC.__init__).parameters
    for name in options.keys() - {*defaults, *steps, *of_nuts, *of_hmc}:
        raise TypeError(f"pm.sample has no option {name!r}.")
    for name in ("tune", "nuts_sampler"):
        options.setdefault(name, defaults[name].default)
    check_choice(
        "nuts_sampler", options["nuts_sampler"], (None, "pymc", "nutpie", "numpyro", "blackjax")
    )
    cores = options.get("cores", min(4, _cpu_count()))
    options["chains"] = check_count("chains", options.get("chains", max(2, cores)), 1)
    if "step" in options:
        options["step"] = list(_step_recipes(options["step"]))
    return options


def uses_jax(options: dict[str, Any]) -> bool:
    """Return whether these options run JAX."""
    nested = [options.get(name, {}) for name in ("compile_kwargs", "nuts", "nuts_sampler_kwargs")]
    backends = [part.get(name) for part in (options, *nested) for name in ("backend", "mode")]
    compiled_to_jax = "jax" in (str(backend).lower() for backend in backends)
    return compiled_to_jax or options.get("nuts_sampler") in ("numpyro", "blackjax")
