import pickle

import numpy as np
import pytest

import arviz_localrhat as alr
from tests.chains import as_fit, autoregressive, labelled


@pytest.fixture
def wreck(rng):
    """A fit with every fault at once, and long names."""
    draws = rng.normal(size=(4, 1000, 9, 4))
    draws[1, :, 0] = draws[0, :, 0]
    draws[:, :20, 1] += np.linspace(20, 0, 20)[:, None]
    draws[2, 500:600, 2] = 1
    draws[..., 3, :] = autoregressive(rng, (4, 1000, 4), 0.999)
    draws[3, :, 4] += 9
    draws[..., 5, :] += np.linspace(0, 2, 1000)[:, None]
    draws[0, 0, 6], draws[..., 7, :] = np.nan, 0
    posterior = labelled(**{"long name " * 30: draws, "text": np.full((4, 1000), "a")})
    marks = rng.random((4, 1000)) < 0.1
    energy = autoregressive(rng, (4, 1000), 0.99)
    stats = labelled(diverging=marks, maxdepth_reached=marks, energy=energy)
    with pytest.warns(UserWarning, match="Skipped"):
        return alr.diagnose(as_fit(posterior=posterior, sample_stats=stats))


def test_the_text_has_at_most_25_lines_and_names_every_reason(wreck):
    lines = str(wreck).splitlines()
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 100
    assert wreck.findings["reason"].nunique() == 12
    assert all(f"[{reason}]" in str(wreck) for reason in wreck.findings["reason"])
    assert "Skipped, so not checked: text." in lines


def test_flagged_derives_from_the_findings(wreck):
    assert list(wreck.findings.columns) == ["reason", "subject", "severity", "text"]
    errors = wreck.findings.query("severity == 'error'")
    expected = errors.groupby("subject")["reason"].agg(set).to_dict()
    assert {name: set(row.split(", ")) for name, row in wreck.flagged["reason"].items()} == expected
    assert wreck.flagged.index[-1] == "sampler"
    assert wreck.flagged["r_hat_inf"].dropna().is_monotonic_decreasing


def test_a_report_pickles_without_the_draws(wreck):
    saved = pickle.dumps(wreck)
    assert len(saved) < 100_000
    assert str(pickle.loads(saved)) == str(wreck)


def test_a_sound_fit_has_empty_tables_with_their_columns(rng, wreck):
    report = alr.diagnose(rng.normal(size=(4, 1000)))
    for table in ("findings", "flagged"):
        assert getattr(report, table).empty
        assert list(getattr(report, table).columns) == list(getattr(wreck, table).columns)
    assert report.threshold == alr.rhat_inf_threshold(4)


def test_the_report_of_many_parameters_stays_short(rng):
    draws = rng.normal(size=(2, 40, 20_000))
    draws[..., :2000] = 0
    report = alr.diagnose(draws)
    assert len(report.flagged) == 18_000
    assert len(str(report).splitlines()) <= 25
    assert len(report._repr_html_()) < 5000


def test_names_stay_text_in_html(rng):
    data = labelled(
        **{"<script>$a$": rng.normal(size=(2, 50)) + np.c_[[0, 9]], "<i>": np.ones((2, 50))}
    )
    page = alr.diagnose(data.assign_coords(chain=["<b>", "<u>"]))._repr_html_()
    assert "&lt;script&gt;" in page
    assert not any(markup in page for markup in ("<script>", "<b>", "<u>", "<i>", "$a$"))


def test_values_far_from_zero_keep_the_digits_that_tell_them_apart(rng):
    draws = 1000 + 0.01 * rng.normal(size=(4, 1000))
    draws[1, 400:460] = 1000.0123
    assert "chain 1 stays at 1000.0123 for 60 draws" in str(alr.diagnose(draws))
