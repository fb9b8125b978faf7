"""Turn our copy of a PyMC model into one whose data can be swapped."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pymc.model.fgraph import clone_model
from pytensor.compile.mode import Mode
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import graph_inputs, graph_replace

from ...._data.fits import groups_of, open_fit, read_group
from ..protocol import Arrays

#: The log-likelihood's name within the model, where the user may have a ``log_lik`` already.
JOINT = "joint_log_lik_for_sbc"

# What runs once per simulation is interpreted: compiling it would take longer than all its calls.
_INTERPRETED = Mode("py", "fast_compile")
_STABILISED = Mode("py", "o3").excluding("fusion", "inplace", "cxx_only", "BlasOpt")


def is_model(value: Any) -> bool:
    """Return whether `value` is a PyMC model, frozen or not."""
    return hasattr(value, "free_RVs") and hasattr(value, "rvs_to_values")


def check_is_model(name: str, value: Any) -> None:
    """Refuse what is no PyMC model."""
    if not is_model(value):
        raise TypeError(f"{name} must be a pymc.Model; got {type(value).__name__}.")


def editable(model: pm.Model) -> pm.Model:
    """Return the model itself, or a plain clone of a frozen one."""
    return model if isinstance(model, pm.Model) else clone_model(model)


def interpreted(
    inputs: Mapping[str, Any], outputs: Mapping[str, Any], *, stabilised: bool = False
) -> Callable[[Arrays], Arrays]:
    """Return a function from named inputs to named outputs."""
    function = pm.pytensorf.compile(
        list(inputs.values()),
        list(outputs.values()),
        mode=_STABILISED if stabilised else _INTERPRETED,
        on_unused_input="ignore",
        allow_input_downcast=True,
    )

    def call(values: Arrays) -> Arrays:
        with np.errstate(all="ignore"):
            results = function(*(values[name] for name in inputs))
        return dict(zip(outputs, map(np.array, results), strict=True))

    return call


def random_streams(graphs: Sequence[Any]) -> list[Any]:
    """Return the generators that `graphs` draw from. PyMC's search misses those of its dims."""
    shared = [v for v in graph_inputs(graphs) if isinstance(v, SharedVariable)]
    return [v for v in shared if isinstance(v.get_value(borrow=True), np.random.Generator)]


def observations(model: pm.Model) -> Arrays:
    """Return the real data of each observed variable."""
    return interpreted({}, {rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs})({})


def check_fitted_to(model: pm.Model, fit: Any) -> None:
    """Refuse a fit that records other data than the model holds now."""
    fit = open_fit(fit)
    if "observed_data" not in (groups_of(fit) or ()):
        return
    recorded = read_group(fit, "observed_data")
    for name, values in observations(model).items():
        if name not in recorded:
            continue
        theirs, ours = np.ravel(recorded[name]), np.ravel(values)
        if theirs.shape != ours.shape or not np.allclose(theirs, ours, rtol=1e-5, atol=0):
            raise ValueError(
                f"posterior= was fitted to other values of {name!r} than the model holds. Pass a "
                "fit of this model, or restore its data with pm.set_data."
            )


def add_deterministic(model: pm.Model, name: str, value: Any, dims: Any = None) -> None:
    """Add a Deterministic under exactly this name, which a named model would prefix."""
    model.deterministics.append(value.copy(name))
    model.add_named_variable(model.deterministics[-1], dims)


def rename_free_variable(model: pm.Model, name: str, new_name: str) -> None:
    """Rename a free variable, and its value on the unconstrained scale."""
    rv = model.named_vars.pop(name)
    value = model.rvs_to_values[rv]
    rv.name, value.name = new_name, new_name + value.name.removeprefix(name)
    model.add_named_variable(rv, model.named_vars_to_dims.pop(name, None))


def _total(terms: Sequence[Any]) -> Any:
    return pt.add(pt.zeros(()), *(getattr(term, "values", term).sum() for term in terms))


def _like(variable: Any, tensor: Any) -> Any:
    """Give a tensor the named dims of `variable`, if that comes from ``pymc.dims``."""
    if not hasattr(variable.type, "dims"):
        return tensor
    from pytensor.xtensor import as_xtensor

    return as_xtensor(tensor, dims=variable.type.dims)


class SwappableModel:
    """Edits `model` so that simulated data goes into shared variables, and adds `JOINT`.

    With `replicate`, the real data stays and the simulated data counts as a second sample.
    """

    def __init__(self, model: pm.Model, replicate: bool) -> None:
        self.model = model
        self.real = observations(model)
        self._originals = {rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs}
        #: The shared variables that each entry of the data goes into.
        self.slots = {name: [self._shared("simulated", name)] for name in self.real}
        self._replicated: dict[Any, Any] = {}
        for rv in model.observed_RVs:
            [shared] = self.slots[rv.name]
            if replicate:
                real = self._shared("real", rv.name)
                self._replicated[real] = shared
                shared = real
            del model.values_to_rvs[model.rvs_to_values[rv]]
            model.rvs_to_values[rv] = _like(rv, shared)
            model.values_to_rvs[model.rvs_to_values[rv]] = rv
        if model.observed_RVs:
            self._add_log_likelihood()

    def _add_log_likelihood(self) -> None:
        model = self.model
        values = {rv: rv.type(rv.name) for rv in model.free_RVs}
        observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        terms = self._log_likelihoods(values | observed)
        terms = graph_replace(terms, {value: rv for rv, value in values.items()}, strict=False)
        add_deterministic(model, JOINT, _total(terms))
        model.potentials.extend(replicate.copy("replicate") for replicate in terms[1:])

    def _log_likelihoods(self, rvs_to_values: dict[Any, Any]) -> list[Any]:
        """Return the log-likelihood of the data, and then that of the replicate if there is one."""
        terms = conditional_logp(rvs_to_values, warn_rvs=False)
        total = _total([terms[self.model.rvs_to_values[rv]] for rv in self.model.observed_RVs])
        return [total, graph_replace(total, self._replicated)] if self._replicated else [total]

    def _shared(self, kind: str, name: str) -> Any:
        values = self.real[name]
        return pytensor.shared(values.copy(), name=f"{kind}_{name}_for_sbc", shape=values.shape)

    def open_containers(self, names: Sequence[str]) -> None:
        """Let a simulator fill each ``pm.Data`` in `names`, and observed ones of a Potential."""
        containers = {data.name: data for data in self.model.data_vars}
        self.slots |= {name: [containers[name]] for name in names if name in containers}
        in_potentials = set(graph_inputs(self.model.potentials))
        for name, value in self._originals.items():
            for source in graph_inputs([value]):
                if source.name in containers and source in in_potentials:
                    self.slots[name].append(source)

    def data_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shape that each entry of the data must have."""
        return {name: slots[0].get_value().shape for name, slots in self.slots.items()}

    def assignments(self, data: Arrays) -> dict[Any, np.ndarray]:
        """Return the new value of each shared variable."""
        return {
            slot: np.array(data[name], slot.dtype)
            for name, slots in self.slots.items()
            for slot in slots
        }

    def evaluator(
        self, known: Sequence[str], wanted: Sequence[str]
    ) -> tuple[Callable[[Arrays], Arrays], list[str]]:
        """Return a function from the `known` variables and the data to the `wanted` ones.

        It leaves out those that need a variable which is not known. Also return what `JOINT` lacks.
        """
        model = self.model
        inputs = {name: model[name].type(name) for name in known}
        unknown = {rv: rv.type(rv.name) for rv in model.free_RVs if rv.name not in known}
        # A known Deterministic, such as a centred effect, can stand in for unknown variables.
        stand_ins = {v: inputs[v.name] for v in model.deterministics if unknown and v.name in known}
        values = [
            inputs.get(rv.name, unknown.get(rv, model.rvs_to_values[rv])) for rv in model.basic_RVs
        ]
        names = [name for name in wanted if name != JOINT]
        graphs = [*model.basic_RVs, *(model[name] for name in names)]
        graphs = graph_replace(graphs, stand_ins, strict=False)
        to_values = dict(zip(graphs, values, strict=False))
        derived = replace_rvs_by_values(graphs[len(values) :], rvs_to_values=to_values)
        outputs = dict(zip(names, derived, strict=True))
        if JOINT in wanted:
            outputs[JOINT] = _total(self._log_likelihoods(to_values))

        def lacking(output: Any) -> list[str]:
            return [v.name for v in graph_inputs([output]) if v in unknown.values()]

        missing = lacking(outputs[JOINT]) if JOINT in outputs else []
        outputs = {name: output for name, output in outputs.items() if not lacking(output)}
        # The data comes as arguments, since a fit on another thread may be using the slots.
        arguments = {slot: slot.type() for slots in self.slots.values() for slot in slots}
        swapped = graph_replace(list(outputs.values()), arguments, strict=False)
        inputs |= {slot.name: argument for slot, argument in arguments.items()}
        function = interpreted(inputs, dict(zip(outputs, swapped, strict=True)), stabilised=True)

        def evaluate(values: Arrays) -> Arrays:
            return function(values | {s.name: v for s, v in self.assignments(values).items()})

        return evaluate, missing
