import functools
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arviz_localrhat as alr
from arviz_localrhat._data.fit import read_fit
from tests import definitions
from tests.benchmarks.inputs import peak_bytes
from tests.chains import graded
from tests.input.forms import as_table, assert_holds, follow


@pytest.fixture
def arrays(rng):
    return {name: graded(rng, n_draws=12) for name in ("mu", "theta[1]", "theta[2]")}


@pytest.fixture
def table(arrays):
    return as_table(arrays)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    n_chains=st.integers(2, 12),
    n_draws=st.integers(12, 20),
    names=st.lists(
        st.text("abX.[1]_ é", min_size=1, max_size=4), min_size=1, max_size=3, unique=True
    ),
    columns=st.sampled_from(
        [("chain", "draw"), ("Chain", "ITERATION"), ("chain__", "iter__"), (".chain", ".draw")]
    ),
    n_in_index=st.integers(0, 2),
)
def test_tables_dicts_and_lists_agree(seed, n_chains, n_draws, names, columns, n_in_index):
    rng = np.random.default_rng(seed)
    arrays = {name: graded(rng, n_chains=n_chains, n_draws=n_draws) for name in names}
    diverging = rng.random((n_chains, n_draws)) < 0.1
    recorded = arrays | {"divergent__": diverging.astype(float)}
    table = as_table(recorded, *columns).sample(frac=1, random_state=seed % 99)
    chains = [{name: v[chain] for name, v in recorded.items()} for chain in range(n_chains)]
    forms = [
        table.set_index(list(columns[:n_in_index])) if n_in_index else table,
        table.to_dict("list"),
        recorded,
        chains,
        [pd.DataFrame(chain) for chain in chains],
    ]
    for form in forms:
        np.testing.assert_array_equal(assert_holds(form, arrays).stats["diverging"], diverging)
    found = alr.rhat_inf(forms[0])
    for name, draws in arrays.items():
        assert found[name] == pytest.approx(definitions.rhat_inf(draws))


def test_the_verdict_is_that_of_the_arrays(rng):
    arrays = {"fine": rng.normal(size=(4, 500)), "apart": rng.normal(size=(4, 500))}
    arrays["apart"][2] += 20
    report = alr.diagnose(as_table(arrays).sample(frac=1, random_state=0))
    assert list(report.flagged.index) == ["apart"]
    pd.testing.assert_frame_equal(report.flagged, alr.diagnose(arrays).flagged)


@pytest.mark.parametrize(
    "names", [("chain__", "iter__", "draw__"), (".chain", ".iteration", ".draw")]
)
def test_the_three_columns_of_cmdstanpy_and_r(arrays, names):
    table = as_table(arrays | {"lp__": -arrays["mu"], "stepsize__": arrays["mu"]}, *names[:2])
    table[list(names[:2])] += 1.0
    table[names[2]] = np.arange(1.0, 49)
    for kept in (table, table.drop(columns=names[1])):
        fit = assert_holds(kept[::-1], arrays)
        np.testing.assert_array_equal(fit.stats["lp"], -arrays["mu"])
        assert fit.draws.coordinate("chain").tolist() == [1, 2, 3, 4]
        assert fit.draws.coordinate("chain").dtype.kind == "i"
    assert_holds(table, {"lp__": -arrays["mu"]}, var_names="lp__")
    assert read_fit(table, "sample_stats").draws.names == ["lp__", "stepsize__"]


def test_spaces_and_capitals_in_the_names_of_special_columns(arrays):
    table = as_table(arrays | {" Divergent__": arrays["mu"] > 0}, "CHAIN ", " Draw")
    np.testing.assert_array_equal(assert_holds(table, arrays).stats["diverging"], arrays["mu"] > 0)


def test_labels_of_chains_and_draws_select(arrays, table):
    table["chain"] = table["chain"].map(dict(enumerate("abcd")))
    table["draw"] = (table["draw"] * 5).astype(str)
    coords = {"chain": ["d", "b"], "draw": slice(10, None)}
    assert_holds(table, {name: v[[3, 1], 2:] for name, v in arrays.items()}, coords=coords)


def test_other_columns_for_chain_and_draw(arrays):
    assert_holds(as_table(arrays, "walker", "step"), arrays, sample_dims=("walker", "step"))


def test_a_name_selects_its_elements(arrays, table):
    assert_holds(table, {name: arrays[name] for name in list(arrays)[1:]}, var_names="theta")
    assert_holds(table, {"mu": arrays["mu"]}, var_names="~theta")


def test_a_parameter_named_like_a_column_of_labels_is_not_lost(arrays):
    arrays["iteration"] = arrays["mu"] + 1
    assert_holds(as_table(arrays), arrays)
    arrays |= {"draw": arrays["mu"] + 2, "chain": arrays["mu"] + 3}
    table = as_table(arrays, "chain__", "iter__")
    with pytest.raises(ValueError, match=r"'chain', 'draw' has the name of a dim.*chain_id"):
        read_fit(table)
    assert_holds(table, arrays, sample_dims=("chain_id", "draw_id"))


def test_transformed_variables_of_pymc_are_parameters(arrays):
    arrays["tau_log__"] = arrays["mu"] + 1
    assert_holds(as_table(arrays), arrays)


def test_a_table_of_ranks_may_number_its_simulations(rng):
    table = pd.DataFrame({"sim": range(30), "mu": rng.integers(10, size=30)})
    assert list(alr.sbc.summary(table, max_rank=9).index) == ["mu"]


def test_column_types(arrays, table):
    mu = arrays["mu"]
    table = table[["chain", "draw"]].assign(
        nullable=pd.array(mu.ravel(), "Float64"),
        boxed=mu.ravel().astype(object),
        flag=pd.array(mu.ravel() > 0, "boolean"),
        count=2**60 + np.arange(48),
        model="m1",
    )
    table.loc[5, ["nullable", "flag"]] = pd.NA
    table["chain"] = table["chain"].astype("category")
    gap = np.where(np.arange(48).reshape(4, 12) == 5, np.nan, 1)
    expected = {"nullable": gap * mu, "boxed": mu, "flag": gap * (mu > 0)}
    with pytest.warns(UserWarning, match="'model'"):
        fit = assert_holds(table, expected | {"count": 2**60 + np.arange(48).reshape(4, 12)})
    assert list(fit.skipped) == ["model"]


def test_row_numbers_from_a_file_are_skipped(arrays, table):
    saved = pd.read_csv(io.StringIO(table.round(3).to_csv()))
    with pytest.warns(UserWarning, match="'Unnamed: 0' .it holds row numbers"):
        assert_holds(saved, {name: v.round(3) for name, v in arrays.items()})


def test_other_kinds_of_table(arrays, table):
    assert_holds(table.set_index(["draw", "chain"])["mu"], {"mu": arrays["mu"]})
    assert_holds(table.to_records(index=False), arrays)
    assert_holds(pa.table(table), arrays)


def test_shuffled_rows_and_lists_of_chains_are_not_copied_whole(rng):
    arrays = {f"p{i}": rng.normal(size=(4, 2000)) for i in range(40)}
    chains = [{name: v[chain] for name, v in arrays.items()} for chain in range(4)]
    for data in (as_table(arrays).sample(frac=1, random_state=0), chains):
        assert peak_bytes(functools.partial(read_fit, data)) < 40 * arrays["p0"].nbytes / 2
        expected = {name: v[[3, 0], 5:] for name, v in arrays.items()}
        assert_holds(data, expected, coords={"chain": [3, 0], "draw": slice(5, None)})


def test_sorted_rows_are_not_copied_and_the_table_is_not_changed(table):
    before = table.copy()
    assert np.shares_memory(read_fit(table).draws.core_last("mu"), table["mu"].to_numpy())
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    ("spoil", "cause", "line"),
    [
        (lambda t: t.drop(columns="draw"), "no draw column", "table.assign(draw"),
        (lambda t: t.melt(["chain", "draw"], var_name="name"), "long form", "table.reset_index"),
        (lambda t: t.reindex(range(50)), "empty rows", "table.dropna"),
        (
            lambda t: pd.concat([t, t[:1].assign(draw=99)]),
            "from 12 to 13 rows",
            "table.sort_values",
        ),
    ],
)
def test_the_line_that_an_error_offers_works(arrays, table, spoil, cause, line):
    with pytest.raises(ValueError, match=cause) as error:
        alr.diagnose(spoil(table))
    assert_holds(follow(error, line, table=spoil(table)), arrays)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda t: t.drop(columns="chain"), "no chain column among 'draw', 'mu'"),
        (lambda t: pd.DataFrame(np.zeros((4, 100))), "no chain column"),
        (lambda t: pd.concat([t, t]), "several runs"),
        (lambda t: t.melt(["chain", "draw"]).assign(draw=range(144)), "long form"),
        (lambda t: t.rename(columns={"theta[1]": "mu"}), "more than one column called 'mu'"),
        (lambda t: t.assign(draw=t["mu"]), "whole number in 'draw'"),
        (lambda t: t[:0], "no rows"),
        (lambda t: t[["chain", "draw"]], "no variable"),
        (lambda t: [t, t.drop(columns="mu")], "only some have 'mu'"),
    ],
)
def test_tables_that_are_refused(table, spoil, cause):
    with pytest.raises(ValueError, match=cause):
        alr.diagnose(spoil(table))


@pytest.mark.parametrize("form", ["table", "chains", "nested"])
def test_the_sbc_runner_reads_each_form(rng, form):
    draws = rng.normal(size=(2, 30))
    fit = {
        "table": as_table({"net.w": draws}).sample(frac=1, random_state=0),
        "chains": [{"net": {"w": chain}} for chain in draws],
        "nested": {"net": {"w": draws}},
    }[form]
    study = alr.sbc.run(
        lambda rng: ({"net.w": 0.3}, None), lambda *_: fit, 2, thin=1, progressbar=False
    )
    assert study["ranks"]["net.w"].values.tolist() == [(draws < 0.3).sum()] * 2
