"""Simulate and fit a PyMC model."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.initial_point import make_initial_point_fn

from ..posterior import PosteriorTruths, given_values
from ..protocol import LOG_LIK, Arrays
from ..simulation import (
    ImpossibleDraw,
    SimulatorFunction,
    call_simulator,
    check_often_possible,
    check_present,
    check_shapes,
    choose_ranked,
    draw_possible,
    shapes_of,
    warn_of_no_log_lik,
    without_last_bits,
)
from .generator import Generator, check_likelihood, check_one_draw_each
from .model import JOINT, SwappableModel, editable, is_model, random_streams
from .samplers import Sampler, compiling, make_sampler


class PyMCBackend:
    """Takes its truths from the model's prior, a simulator or a posterior."""

    def __init__(
        self,
        model: pm.Model,
        simulator: pm.Model | SimulatorFunction | None,
        posterior: xr.Dataset | None,
        var_names: str | Sequence[str] | None,
        hidden: Sequence[str],
        options: dict[str, Any],
    ) -> None:
        self._model = model = editable(model)
        self._simulator: Any = None if simulator is model else simulator
        self._options = options
        self._free = [rv.name for rv in model.free_RVs]
        self._observed = [rv.name for rv in model.observed_RVs]
        self._derived = _deterministics(model)
        self.dims = dict(model.named_vars_to_dims)
        self.coords = {dim: labels for dim, labels in model.coords.items() if labels is not None}
        self._drawing = threading.Lock()
        self._sampler: Sampler | None = None
        if not self._free:
            raise ValueError("The model has no free variable to calibrate.")
        if not self._observed and (simulator is None or posterior is not None):
            raise ValueError("The model has no observed variable, so there is no data to simulate.")
        with compiling(model):
            check_likelihood(model, replicated=posterior is not None)
            self._truths = None
            if posterior is not None:
                self._truths = PosteriorTruths(posterior, self._shapes(), self.dims, self.coords)
            first = self._prepare_drawing()
            self._swappable = SwappableModel(model, replicate=posterior is not None)
            self._check_first_draw(first)
            self._prepare_truth(first, var_names, hidden)
            if self._generator:
                self._check_often_possible(self._generator, first)

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return shapes_of(make_initial_point_fn(model=self._model, return_transformed=False)(0))

    def _prepare_drawing(self) -> Arrays:
        """Set up the source of truths and data, and return a first draw of it."""
        rng = np.random.default_rng(0)
        source = self._model if self._simulator is None else self._simulator
        if not is_model(source):
            if not callable(source) or self._truths:
                allowed = "with posterior=" if self._truths else "or a function"
                got = type(source).__name__
                raise TypeError(f"simulator must be a pymc.Model {allowed}; got {got}.")
            self._generator = None
            truth, data = call_simulator(source, rng)
            return truth | data
        offered = [v.name for v in (*source.basic_RVs, *source.deterministics)]
        check_present(offered, self._observed, "the simulator")
        if source is not self._model:
            check_likelihood(source, replicated=self._truths is not None)
        if self._truths:
            given = [rv.name for rv in source.free_RVs if rv.name not in self._observed]
            check_present(self._free, given, "posterior=")
            self._generator = Generator(source, self._observed, given)
            truth = next(self._truths.picks(rng))
            return truth | self._generator.first_draw(truth)
        names = self._free
        if source is not self._model:
            containers = [data.name for data in self._model.data_vars]
            names = [name for name in (*names, *self._derived, *containers) if name in offered]
        self._generator = Generator(source, [*names, *self._observed])
        first = self._generator.first_draw({})
        self._generator.check_prior()
        return first

    def _check_first_draw(self, first: Arrays) -> None:
        if self._simulator is None:
            check_one_draw_each(first, self._swappable.real)
            return
        self._swappable.open_containers(list(first))
        if not self._swappable.slots:
            raise ValueError(
                "The simulator gives no data: name it as an observed variable or a pm.Data."
            )
        check_present(first, self._observed, "the simulator")
        expected = self._shapes() | self._swappable.data_shapes()
        check_shapes(shapes_of(first), expected, "the simulator")

    def _prepare_truth(
        self, first: Arrays, var_names: str | Sequence[str] | None, hidden: Sequence[str]
    ) -> None:
        """Choose what to rank, and set up the function that derives it from a draw."""
        known = [name for name in (*self._free, *self._derived) if name in first]
        wanted = [name for name in self._derived if name not in first]
        if self._observed:
            wanted.append(JOINT)
        self._evaluate, missing = self._swappable.evaluator(known, wanted)
        if missing:
            warn_of_no_log_lik(missing)
        shapes = shapes_of(first | self._evaluate(first))
        self._ranked = choose_ranked(
            var_names,
            {name: shapes[name] for name in self._free if name in shapes},
            {name: shapes[name] for name in self._derived if name in shapes},
            self._swappable.data_shapes(),
            hidden,
        )
        if JOINT in shapes:
            self._ranked.append(JOINT)

    def _check_often_possible(self, generator: Generator, first: Arrays) -> None:
        rng = np.random.default_rng(0)
        givens = given_values(self._truths, rng)
        try:
            check_often_possible(lambda: self._attempt(next(givens), rng))
        except ValueError:
            generator.check_drawable(first)
            raise

    def _attempt(self, given: Arrays, rng: np.random.Generator) -> Arrays:
        if self._generator is None:
            truth, data = call_simulator(self._simulator, rng)
            return truth | data | self._evaluate(truth | data)
        values = given | self._generator.attempt(given, rng)
        values |= self._evaluate(values)
        # An infinite density, or that less another, means that a draw was rounded to a pole.
        if self._simulator is None and not values[JOINT] < np.inf:
            floats = [name for name in self._observed if values[name].dtype.kind == "f"]
            at_pole = [name for name in floats if np.isin(values[name], (0, 1)).any()]
            raise ImpossibleDraw((at_pole or self._observed)[0])
        return values

    def simulate(self, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Return the true values to rank, and the data."""
        givens = given_values(self._truths, rng)
        with self._drawing:
            values = draw_possible(lambda: self._attempt(next(givens), rng))
        if JOINT in values:
            # A simulator's truth may be one that the model rules out.
            values[JOINT] = np.where(np.isnan(values[JOINT]), -np.inf, values[JOINT])
        data = {name: values[name] for name in self._swappable.slots}
        return self._published(values, self._ranked), data

    def fit(self, data: Arrays, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Return the draws and the sampler's statistics."""
        check_present(data, self._swappable.slots, "the data")
        check_shapes(shapes_of(data), self._swappable.data_shapes(), "the data")
        names = list(dict.fromkeys([*self._free, *self._ranked]))
        if self._sampler is None:
            with compiling(self._model):
                self._sampler = self._sampler or make_sampler(self._model, names, self._options)
        draws, stats = self._sampler(self._swappable.assignments(data), int(rng.integers(2**30)))
        return self._published(draws, names), stats

    def _published(self, values: Arrays, names: Sequence[str]) -> Arrays:
        published = {}
        for name in names:
            value = values[name] if name in self._free else without_last_bits(values[name])
            published[LOG_LIK if name == JOINT else name] = value
        return published


def _deterministics(model: pm.Model) -> list[str]:
    """Return the Deterministics that vary with the parameters and have no noise of their own."""
    graphs = model.replace_rvs_by_values(model.deterministics)
    return [
        variable.name
        for variable, graph in zip(model.deterministics, graphs, strict=True)
        if random_streams([variable]) and not random_streams([graph])
    ]
