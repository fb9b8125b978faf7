"""SBC of a Stan model."""

import functools
import inspect
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._checks import SelectionError, check_choice, listing
from ..._data.fit import read_fit
from .calibration import Calibration
from .protocol import LOG_LIK, Arrays
from .quiet import quiet
from .simulation import (
    SimulatorFunction,
    call_simulator,
    check_no_seed,
    choose_ranked,
    refusal,
    shapes_of,
    without_last_bits,
)
from .workers import Recipe

if TYPE_CHECKING:
    from cmdstanpy import CmdStanModel

_METHODS = {
    "sample": "sample",
    "advi": "variational",
    "variational": "variational",
    "pathfinder": "pathfinder",
    "laplace": "laplace_sample",
}
_OUTPUT_BLOCKS = ("parameters", "transformed parameters", "generated quantities")
# Enough for Stan's CSV files to lose nothing.
_ALL_DIGITS = 17


def from_cmdstanpy(
    model: "CmdStanModel | str | os.PathLike[str]",
    simulator: "SimulatorFunction | CmdStanModel | str | os.PathLike[str]",
    *,
    data: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    var_names: str | Sequence[str] | None = None,
    **sample_options: Any,
) -> Calibration:
    """Prepare a Stan model for simulation-based calibration.

    Stan cannot draw from a model block, so a simulator makes the truths and the data. If both it
    and the model give ``log_lik``, its sum is ranked too.

    Parameters
    ----------
    model : CmdStanModel or path
        The model, or its Stan file.
    simulator : callable, CmdStanModel or path
        ``simulator(rng)``, which returns ``(truth, data)`` as two dicts. Or a Stan program with
        no parameters, whose generated quantities are named as the model's data and parameters.
    data : dict or path, optional
        What stays fixed, such as sizes and covariates, or a JSON file of it. Both programs get
        it, and simulated data replaces the entries of the same name.
    var_names : str or list of str, optional
        What to rank beside ``log_lik``; ``"~name"`` leaves one out. By default all that the
        simulator and the model both give, but for large derived ones with a value per observation.
    **sample_options
        For ``model.sample``. With ``method="advi"``, ``"pathfinder"`` or ``"laplace"``, they are
        for that approximation.

    Returns
    -------
    Calibration
        With the methods ``run``, ``replay``, ``simulate`` and ``fit``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> program = pathlib.Path(folder.name, "mean.stan")
    >>> _ = program.write_text(
    ...     "data { vector[3] y; } parameters { real mu; } "
    ...     "model { mu ~ std_normal(); y ~ normal(mu, 1); }"
    ... )
    >>> def simulator(rng):
    ...     mu = rng.normal()
    ...     return {"mu": mu}, {"y": rng.normal(mu, size=3)}
    >>> study = alr.sbc.from_cmdstanpy(program, simulator, chains=2).run(10, rng=1)
    >>> list(alr.sbc.summary(study).index)
    ['mu']
    >>> folder.cleanup()
    """
    check_no_seed(sample_options)
    if isinstance(data, str | os.PathLike):
        data = json.loads(Path(data).read_text(encoding="utf-8"))
    program = _Program("model", model)
    source = simulator if callable(simulator) else _Program("simulator", simulator)
    build = functools.partial(
        StanBackend, program, source, dict(data or {}), var_names, sample_options
    )
    return Calibration(Recipe.of(build))


class _Program:
    """A compiled Stan program, with the type of each variable of each block."""

    def __init__(self, role: str, program: Any) -> None:
        from cmdstanpy import CmdStanModel

        with quiet("cmdstanpy"):
            if isinstance(program, str | os.PathLike):
                program = CmdStanModel(stan_file=os.fspath(program))
            if not isinstance(program, CmdStanModel):
                kind = type(program).__name__
                raise TypeError(f"{role} must be a CmdStanModel or a Stan file; got {kind}.")
            if program.stan_file is None:
                raise ValueError(f"{role} needs its stan_file, which names its variables.")
            self.model, self.blocks = program, program.src_info()
        self.outputs = {n: v for block in _OUTPUT_BLOCKS for n, v in self.blocks[block].items()}


class StanBackend:
    """Each fit is a process of its own, with a folder that is deleted once it is read."""

    def __init__(
        self,
        program: _Program,
        simulator: _Program | SimulatorFunction,
        data: dict[str, Any],
        var_names: str | Sequence[str] | None,
        options: dict[str, Any],
    ) -> None:
        self.dims: dict[str, Any] = {}
        self.coords: dict[str, Any] = {}
        self._program, self._simulator, self._fixed = program, simulator, data
        self._prepare_method(**options)
        if isinstance(simulator, _Program):
            for name in simulator.blocks["parameters"]:
                problem = "the simulator declares it as a parameter, which only MCMC could draw"
                raise refusal(name, problem, "Draw it in generated quantities, with an _rng.")
        truth, simulated = self._draw(np.random.default_rng(0))
        self._check_names(truth, simulated)
        shapes = {
            name: shape for name, shape in shapes_of(truth).items() if name in program.outputs
        }
        parameters = program.blocks["parameters"]
        self._ranked = choose_ranked(
            var_names,
            {name: shape for name, shape in shapes.items() if name in parameters},
            {name: shape for name, shape in shapes.items() if name not in parameters},
            shapes_of(simulated),
        )
        if LOG_LIK in shapes:
            self._ranked.append(LOG_LIK)

    def _prepare_method(self, method: str = "sample", **options: Any) -> None:
        check_choice("method", method, _METHODS)
        self._method = getattr(self._program.model, _METHODS[method])
        allowed = inspect.signature(self._method).parameters
        for name in options.keys() - allowed.keys():
            raise TypeError(f"CmdStanModel.{_METHODS[method]} has no option {name!r}.")
        if "output_dir" in options:
            raise TypeError("Fits are not kept, so output_dir= has no use: see replay().")
        silent = {name: False for name in ("show_progress", "show_console") if name in allowed}
        self._options = {"sig_figs": _ALL_DIGITS} | options | silent

    def _check_names(self, truth: Arrays, simulated: Arrays) -> None:
        inputs = self._program.blocks["inputs"]
        if not simulated.keys() & inputs.keys():
            raise ValueError(
                f"The simulator gives none of the model's data ({listing(inputs)}), so every fit "
                "would see the same. Name what it simulates as the model's data block does."
            )
        if isinstance(self._simulator, _Program):
            return
        for given, declared in ((truth, self._program.outputs), (simulated, inputs)):
            if unknown := sorted(given.keys() - declared.keys() - {LOG_LIK}):
                raise SelectionError(
                    f"The simulator gives {listing(unknown)}, where the model declares only "
                    f"{listing(declared)}."
                )

    def _draw(self, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        if not isinstance(self._simulator, _Program):
            return call_simulator(self._simulator, rng)
        with tempfile.TemporaryDirectory() as folder, quiet("cmdstanpy"):
            result = self._simulator.model.sample(
                self._fixed,
                chains=1,
                iter_sampling=1,
                fixed_param=True,
                seed=_seed(rng),
                output_dir=folder,
                sig_figs=_ALL_DIGITS,
                show_progress=False,
            )
            values = {name: np.asarray(v[0]) for name, v in result.stan_variables().items()}
        for name, declared in self._simulator.outputs.items():
            if declared["type"] == "int" and name in values:
                values[name] = values[name].astype(int)
        inputs = self._program.blocks["inputs"]
        truth = {name: value for name, value in values.items() if name not in inputs}
        return truth, {name: value for name, value in values.items() if name in inputs}

    def simulate(self, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Return the true values to rank, and the data."""
        truth, data = self._draw(rng)
        return self._published({name: truth[name] for name in self._ranked}, 0), data

    def fit(self, data: Arrays, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Return the draws and the sampler's statistics."""
        names = list(dict.fromkeys([*self._program.blocks["parameters"], *self._ranked]))
        with tempfile.TemporaryDirectory() as folder, quiet("cmdstanpy"):
            result = self._method(
                data=self._fixed | data, seed=_seed(rng), output_dir=folder, **self._options
            )
            fit = read_fit(result)
            draws = {
                name: np.moveaxis(fit.draws.core_last(name), (-2, -1), (0, 1))
                for name in names
                if name in fit.draws.names
            }
            return self._published(draws, 2), dict(fit.stats)

    def _published(self, values: Arrays, leading: int) -> Arrays:
        if LOG_LIK in values:
            terms = values[LOG_LIK]
            values[LOG_LIK] = np.asarray(terms.sum(axis=tuple(range(leading, terms.ndim))))
        parameters = self._program.blocks["parameters"]
        return {n: v if n in parameters else without_last_bits(v) for n, v in values.items()}


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
