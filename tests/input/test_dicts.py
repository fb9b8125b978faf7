import dataclasses
from typing import NamedTuple

import numpy as np
import pytest
import xarray as xr

import arviz_localrhat as alr
from arviz_localrhat._data.fit import read_fit
from tests.chains import graded, labelled
from tests.input.forms import assert_holds, follow


class Layer(NamedTuple):
    w: np.ndarray
    b: np.ndarray


@dataclasses.dataclass
class State:
    scale: np.ndarray


def test_nested_parts_get_dotted_names(rng):
    a, b, c, d, e = (graded(rng, *shape) for shape in [(), (2,), (3, 2), (), (1,)])
    nested = {"a": a, "net": {"in": Layer(b, c), "rest": [{"w": d}, State(e)]}}
    expected = {"a": a, "net.in.w": b, "net.in.b": c, "net.rest.0.w": d, "net.rest.1.scale": e}
    assert_holds(nested, expected)
    assert_holds(nested, {"net.in.w": b, "net.in.b": c}, var_names="net.in")
    assert_holds(Layer(b, c), {"w": b, "b": c})


def test_tuples_of_unlike_arrays_are_parts_and_of_like_arrays_chains(rng):
    w, b = graded(rng, 3, 2), graded(rng, 2)
    expected = {"net.0.0": w, "net.0.1": b, "net.1.0": -w, "net.1.1": -b, "b": b}
    assert_holds({"net": [(w, b), (-w, -b)], "b": tuple(b)}, expected)


def test_a_fault_in_an_inner_dict_is_found(rng):
    inner = rng.normal(size=(4, 500)) + np.arange(4)[:, None]
    report = alr.diagnose({"a": rng.normal(size=(4, 500)), "net": {"w": inner}})
    assert list(report.flagged.index) == ["net.w"]


def test_a_list_has_one_dict_for_each_chain(rng):
    a, w = rng.normal(size=(9, 5)), rng.normal(size=(9, 5, 2))
    chains = [{"a": a[i], "net": {"w": w[i]}} for i in range(9)]
    for data in (chains, iter(chains)):
        assert_holds(data, {"a": a, "net.w": w})


def test_a_dict_of_groups_is_a_fit(rng):
    a, lp = graded(rng), graded(rng)
    data = {"posterior": {"a": a}, "sample_stats": {"lp": lp}, "prior": labelled(a=-a)}
    np.testing.assert_array_equal(assert_holds(data, {"a": a}).stats["lp"], lp)
    assert_holds(data, {"a": -a}, group="prior")


def test_bare_arrays_join_labelled_ones(rng):
    a, b = graded(rng), graded(rng, 2)
    assert_holds(
        {"b": b, "a": labelled(a=a)["a"].assign_coords(chain=[5, 6, 7, 8])}, {"b": b, "a": a}
    )


@pytest.mark.parametrize("name", ["draw", "chain", "b_dim_0"])
@pytest.mark.parametrize("wrap", [np.asarray, lambda v: xr.DataArray(v, dims=["chain", "draw"])])
def test_an_entry_named_like_a_dim_never_vanishes(rng, name, wrap):
    with pytest.raises(ValueError, match=f"'{name}' has the name of a dim"):
        alr.diagnose({"b": graded(rng, 2), name: wrap(graded(rng))})


def test_an_entry_called_draw_is_checked_under_other_dims(rng):
    arrays = {"win": graded(rng), "draw": graded(rng)}
    assert_holds(arrays, arrays, sample_dims=("chain_id", "draw_id"))
    with pytest.raises(ValueError, match="'draw' has the name of a dim"):
        alr.diagnose(xr.Dataset({name: (("chain", "draw"), v) for name, v in arrays.items()}))


def test_whatever_is_not_read_is_named(rng):
    data = {"a": graded(rng), "n": 3, "net": {"none": None, "empty": {}, "size": np.ones(4)}}
    with pytest.warns(UserWarning, match="'n'.*'net.none'") as caught:
        fit = read_fit(data)
    assert len(caught) == 1
    assert list(fit.skipped) == ["n", "net.none", "net.empty", "net.size"]
    assert read_fit(fit).skipped == fit.skipped
    assert read_fit(data, var_names="a").skipped == {}


@pytest.mark.parametrize("in_dict", [False, True])
def test_both_readings_of_more_chains_than_draws(rng, in_dict):
    array = rng.normal(size=(12, 10, 3))
    draws = {"x": array} if in_dict else array
    with pytest.raises(ValueError, match=r"(?s)10 chains of 12.*12 chains of 10") as error:
        alr.rhat_inf(draws)
    starts = ["{name: np.swap", "{name: xr.Data"] if in_dict else ["np.swap", "xr.Data"]
    swapped, named = (follow(error, start, draws=draws, xr=xr) for start in starts)
    assert_holds(swapped, {"x": array.swapaxes(0, 1)})
    assert_holds(named, {"x": array})
    assert_holds(draws, {"x": array}, superchain_ids=np.arange(12) // 4)
    assert_holds(draws, {"x": array.swapaxes(0, 1)}, sample_dims=("draw", "chain"))


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        ({"a.b": np.ones((2, 5)), "a": {"b": np.ones((2, 5))}}, ValueError, "both 'a.b'"),
        ([{"a": [1, 2]}, {"b": [1, 2]}], ValueError, "dicts 0 and 1 has 'a', 'b'"),
        ([{"a": [1, 2]}, {"a": [1, 2, 3]}], ValueError, r"'a'.*\(2,\), \(3,\).*one length"),
        ([{"a": 1.0, "b": [1, 2]}] * 9, ValueError, "one dict for each chain"),
        ([labelled(a=np.ones((2, 5)))] * 2, TypeError, "list of fits.*xr.concat"),
        ([object(), object()], TypeError, "Cannot read draws from this 'list'"),
        ({"n": 3}, ValueError, "no variable to check: 'n'"),
        (
            {"a": np.ones((2, 5)), "b": xr.DataArray(np.ones((2, 6)), dims=["chain", "draw"])},
            ValueError,
            "'a', 'b' differ in the length",
        ),
    ],
)
def test_dicts_and_lists_that_are_refused(data, error, cause):
    with pytest.raises(error, match=cause):
        alr.diagnose(data)
