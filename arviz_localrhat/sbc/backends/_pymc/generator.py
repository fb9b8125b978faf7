"""Draw from a PyMC model, or refuse one whose draws would not follow its density."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.distribution import PartialObservedRV
from pymc.distributions.simulator import SimulatorRV
from pymc.distributions.transforms import Ordered, _default_transform
from pymc.logprob.transforms import IntervalTransform
from pymc.pytensorf import reseed_rngs
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.graph import graph_replace

from ..protocol import Arrays
from ..simulation import ImpossibleDraw, draw_possible, is_clipped, refusal, shapes_of
from .model import interpreted, random_streams

_OWN_SIMULATOR = "pass simulator=, a model or function that draws what the fit assumes"
_OR_POSTERIOR = f"{_OWN_SIMULATOR}, or check around a real fit with posterior=."
_TRANSFORM_TRIALS = 500
_DRAWING_TRIALS = 30


class Generator:
    """Draws the variables in `names`, given the values of those in `given`."""

    def __init__(self, model: pm.Model, names: Sequence[str], given: Sequence[str] = ()) -> None:
        self._model, self._names = model, names
        self._inputs = {model[name]: model[name].type(name) for name in given}
        self._draw = self._drawer({name: model[name] for name in names})

    def _drawer(self, outputs: dict[str, Any]) -> Callable[[Arrays, int], Arrays]:
        graphs = graph_replace(list(outputs.values()), self._inputs, strict=False)
        inputs = {value.name: value for value in self._inputs.values()}
        function = interpreted(inputs, dict(zip(outputs, graphs, strict=True)))
        streams = random_streams(graphs)

        def draw(given: Arrays, seed: int) -> Arrays:
            reseed_rngs(streams, seed)
            return function(given)

        return draw

    def attempt(self, given: Arrays, rng: np.random.Generator) -> Arrays:
        """Return one draw, or raise `ImpossibleDraw`."""
        try:
            values = self._draw(given, int(rng.integers(2**63)))
        except (ValueError, OverflowError, pm.exceptions.TruncationError) as error:
            raise ImpossibleDraw(self._names[-1]) from error
        for name, value in values.items():
            variable = self._model[name]
            if variable in self._model.basic_RVs and value.dtype.kind == "f":
                clipped = variable in self._model.observed_RVs and is_clipped(value).any()
                if clipped or not np.isfinite(value).all():
                    raise ImpossibleDraw(name)
        return values

    def first_draw(self, given: Arrays) -> Arrays:
        """Return a draw, or refuse the first variable that cannot be drawn."""
        rng = np.random.default_rng(0)
        try:
            return draw_possible(lambda: self.attempt(given, rng))
        except Exception:
            self.check_drawable(given)
            raise

    def check_drawable(self, given: Arrays) -> None:
        """Refuse the first variable whose draws mostly raise. A joint draw does not say which."""
        for rv in self._model.named_vars.values():
            if rv in self._model.basic_RVs and rv not in self._inputs:
                self._check_drawable(rv, given)

    def _check_drawable(self, rv: Any, given: Arrays) -> None:
        draw, errors = self._drawer({rv.name: rv}), []
        for seed in range(_DRAWING_TRIALS):
            try:
                draw(given, seed)
            except Exception as error:
                errors.append(error)
        if 2 * len(errors) <= _DRAWING_TRIALS:
            return
        cause = errors[-1]
        kind = getattr(rv.owner.op, "name", None)
        if kind in ("flat", "half_flat"):
            raise refusal(rv.name, "its prior is flat", f"Give it a proper one, {_OR_POSTERIOR}")
        reason = str(cause).partition("\n")[0] or type(cause).__name__
        way_out = f"Give it valid parameters and a way to draw, or {_OWN_SIMULATOR}."
        raise refusal(rv.name, f"drawing it fails ({reason})", way_out) from cause

    def check_prior(self) -> None:
        """Refuse a model whose density has more to it than its variables' own distributions."""
        model = self._model
        for potential in model.potentials:
            raise refusal(
                potential.name,
                "it is a Potential, which changes the density but not the draws",
                f"Write it as a distribution (pm.Truncated, pm.Censored, pm.CustomDist), "
                f"{_OR_POSTERIOR}",
            )
        for rv in model.free_RVs:
            transform = model.rvs_to_transforms[rv]
            if transform is not None and self._constrains(rv, transform):
                raise refusal(
                    rv.name,
                    f"its transform {transform.name!r} rules out values that its prior draws",
                    f"Build the constraint into the prior (sums of positive steps are ordered), "
                    f"{_OR_POSTERIOR}",
                )

    def _constrains(self, rv: Any, transform: Any) -> bool:
        if any(isinstance(t, Ordered) for t in getattr(transform, "transform_list", [transform])):
            return True
        usual = type(transform) is type(_default_transform(rv.owner.op, rv))
        if usual and not isinstance(transform, IntervalTransform):
            return False
        restored = transform.backward(transform.forward(rv, *rv.owner.inputs), *rv.owner.inputs)
        draw = self._drawer({"drawn": rv, "restored": restored})
        for seed in range(_TRANSFORM_TRIALS):
            try:
                drawn, back = draw({}, seed).values()
            except ValueError:
                continue
            if drawn.shape != back.shape or not np.allclose(drawn, back, rtol=1e-4, atol=1e-6):
                return True
        return False


def check_likelihood(model: pm.Model, replicated: bool) -> None:
    """Refuse observed variables whose density is not that of their draws."""
    for rv in model.observed_RVs:
        if isinstance(rv.owner.op, MinibatchRandomVariable):
            problem = "total_size scales its likelihood"
            raise refusal(rv.name, problem, "Observe the whole data, without minibatches.")
        if isinstance(rv.owner.op, SimulatorRV):
            way_out = "Pass your own simulate and fit, with pm.sample_smc, to sbc.run."
            raise refusal(rv.name, "pm.Simulator has no likelihood", way_out)
        if replicated and isinstance(rv.owner.op, PartialObservedRV):
            problem = "its observed and missing parts are drawn together, so it has no replicate"
            raise refusal(rv.name, problem, "Leave out posterior=, or the incomplete rows.")


def check_one_draw_each(drawn: Arrays, real: Arrays) -> None:
    """Refuse data that is broadcast against a larger distribution."""
    for name, shape in shapes_of(real).items():
        if drawn[name].shape != shape:
            problem = f"its distribution has shape {drawn[name].shape}, but its data {shape}"
            raise refusal(name, problem, "Give both one shape, so that no value counts twice.")
