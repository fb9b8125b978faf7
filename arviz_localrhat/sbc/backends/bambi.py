"""SBC of a Bambi model, through the PyMC model that it builds."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ..._checks import check_choice
from ..._data.draws import FitLike
from .calibration import Calibration
from .posterior import read_posterior
from .pymc import calibration_of
from .simulation import SimulatorFunction, call_simulator, check_present, refusal

if TYPE_CHECKING:
    import bambi as bmb

_CENTRED, _OFFSET = "_centered", "_offset"


def from_bambi(
    model: "bmb.Model",
    *,
    simulator: "bmb.Model | SimulatorFunction | None" = None,
    posterior: FitLike | None = None,
    var_names: str | Sequence[str] | None = None,
    **fit_options: Any,
) -> Calibration:
    """Prepare a Bambi model for simulation-based calibration.

    The priors that Bambi scaled to the real data stay fixed, and only the response is simulated.
    The parameters are ranked as ``model.fit`` reports them, with the joint log-likelihood as
    ``log_lik``.

    Parameters
    ----------
    model : bambi.Model
        Built or not. It is never modified.
    simulator : bambi.Model or callable, optional
        Makes the truths and the response in the model's place, matched by name: a second model,
        or ``simulator(rng)``, which returns ``(truth, data)`` as two dicts.
    posterior : fit, optional
        The result of ``model.fit``, for posterior SBC: the truths are its draws, and each refit
        sees the real data and a replicate.
    var_names : str or list of str, optional
        What to rank beside ``log_lik``; ``"~name"`` leaves one out.
    **fit_options
        For ``model.fit``, such as ``draws`` and ``inference_method``. ``"vi"`` runs ADVI.

    Returns
    -------
    Calibration
        With the methods ``run``, ``replay``, ``simulate`` and ``fit``.

    Raises
    ------
    ValueError
        If the model cannot be simulated as it is fitted. The message names the variable.

    Examples
    --------
    >>> import bambi as bmb
    >>> import pandas as pd
    >>> data = pd.DataFrame({"x": [11, 12, 13, 14, 15], "y": [0.1, 0.9, 2.2, 2.8, 4.1]})
    >>> calibration = alr.sbc.from_bambi(bmb.Model("y ~ x", data), draws=500)
    >>> truth, simulated = calibration.simulate(0)
    >>> sorted(truth), simulated["y"].shape
    (['Intercept', 'log_lik', 'sigma', 'x'], (5,))
    """
    import bambi as bmb

    from ._pymc.model import check_fitted_to

    if not isinstance(model, bmb.Model):
        raise TypeError(f"model must be a bambi.Model; got {type(model).__name__}.")
    translation = _Translation(model)
    if isinstance(simulator, bmb.Model):
        simulator = _Translation(simulator).model
    elif callable(simulator):
        simulator = _CentringSimulator(simulator, translation.intercepts)
    draws = None
    if posterior is not None:
        check_fitted_to(translation.model, posterior)
        draws = translation.free_variables(posterior)
    asked = [var_names] if isinstance(var_names, str) else list(var_names or ())
    options = _sample_options(fit_options, translation.intercepts)
    return calibration_of(translation.model, simulator, draws, asked, options, translation.hidden)


def _sample_options(given: dict[str, Any], intercepts: "Intercepts") -> dict[str, Any]:
    """Return the options that ``model.fit`` would pass to PyMC."""
    unused = ("omit_offsets", "include_response_params", "include_mean")
    options = {name: value for name, value in given.items() if name not in unused}
    method = options.pop("inference_method", "pymc")
    check_choice("inference_method", method, ("pymc", "nutpie", "numpyro", "blackjax", "vi"))
    if method == "vi":
        return {"method": "advi"} | options
    if isinstance(starts := options.get("initvals"), dict):
        options["initvals"] = {k + _CENTRED * (k in intercepts): v for k, v in starts.items()}
    return {"tune": 1000, "n_init": 50_000, "nuts_sampler": method} | options


#: For each intercept, the column means of each common term whose columns Bambi centres.
Intercepts = dict[str, dict[str, np.ndarray]]


def _shift(means: dict[str, np.ndarray], coefficients: Any) -> Any:
    """Return, flattened, how far a centred intercept lies above the reported one."""
    return sum(
        (coefficients[term].reshape((len(mean), -1)) * mean[:, None]).sum(axis=0)
        for term, mean in means.items()
    )


class _Translation:
    """A copy of Bambi's PyMC model, with each variable named as Bambi reports it.

    Bambi samples the intercept of centred predictors, and reports that of the raw ones.
    """

    def __init__(self, model: "bmb.Model") -> None:
        import cloudpickle
        from bambi.utils import get_aliased_name

        from ._pymc.model import add_deterministic, rename_free_variable

        if not model.built:
            model = copy.copy(model)
            model.build()
        backend = model.backend
        self.model = cloudpickle.loads(cloudpickle.dumps(backend.model))
        response = getattr(model, "response_term", None) or model.response_component.term
        if response.is_weighted:
            problem = "its weights change the density but not the draws"
            raise refusal(self.model.observed_RVs[0].name, problem, "Repeat rows in their place.")

        self.intercepts: Intercepts = {}
        for built in backend.distributional_components.values():
            part = built.component
            if part.intercept_term and part.common_terms and model.center_predictors:
                self.intercepts[get_aliased_name(part.intercept_term)] = {
                    get_aliased_name(term): np.atleast_1d(np.mean(term.data, axis=0))
                    for term in part.common_terms.values()
                }
        for name, means in self.intercepts.items():
            centred, dims = self.model[name], self.model.named_vars_to_dims.get(name)
            rename_free_variable(self.model, name, name + _CENTRED)
            reported = centred - _shift(means, self.model).reshape(centred.shape)
            add_deterministic(self.model, name, reported, dims)

        derived = {variable.name for variable in self.model.deterministics}
        self._effects = [name for name in derived if name + _OFFSET in self.model.named_vars]
        #: What ``model.fit`` does not report.
        self.hidden = [
            *(name + _CENTRED for name in self.intercepts),
            *(name + _OFFSET for name in self._effects),
            *(n for n in derived if "__obs__" in self.model.named_vars_to_dims.get(n, ())),
        ]

    def free_variables(self, fit: FitLike) -> xr.Dataset:
        """Return the draws of what is sampled, from those that Bambi reports."""
        free = [rv.name for rv in self.model.free_RVs]
        terms = [term for means in self.intercepts.values() for term in means]
        draws = read_posterior(fit, {*free, *self.intercepts, *terms, *self._effects})
        check_present(list(map(str, draws)), [*self.intercepts, *terms], "posterior=")
        for name, means in self.intercepts.items():
            centred = draws[name]
            for term, mean in means.items():
                own = [dim for dim in draws[term].dims if dim not in centred.dims]
                weights = xr.DataArray(mean, dims=own) if own else mean[0]
                centred = centred + (draws[term] * weights).sum(own)
            draws[name + _CENTRED] = centred
        for name in self._effects:
            if name in draws and name + _OFFSET not in draws:
                draws[name + _OFFSET] = draws[name] / draws[self._scale_of(name)]
        return draws[[name for name in free if name in draws]]

    def _scale_of(self, effect: str) -> str:
        """Return the variable that an effect's offset is multiplied by. It may have an alias."""
        from pytensor.graph import ancestors

        named = [v for v in self.model.named_vars.values() if v.name != effect]
        parents = [v.name for v in ancestors([self.model[effect]], blockers=named) if v in named]
        [scale] = [name for name in parents if name != effect + _OFFSET]
        return scale


class _CentringSimulator:
    """Adds the centred intercepts, which the likelihood needs, to the truth of a function."""

    def __init__(self, simulator: SimulatorFunction, intercepts: Intercepts) -> None:
        self._simulator, self._intercepts = simulator, intercepts

    def __call__(self, rng: np.random.Generator) -> tuple[dict[str, Any], dict[str, Any]]:
        truth, data = call_simulator(self._simulator, rng)
        for name, means in self._intercepts.items():
            if {name, *means} <= truth.keys():
                shift = _shift(means, truth).reshape(truth[name].shape)
                truth[name + _CENTRED] = truth[name] + shift
        return truth, data
