import importlib.util

import numpy as np
import pytest

import arviz_localrhat as alr
from tests.chains import graded, labelled


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("fit.nc", r"Cannot read .*fit\.nc' as a fit in netCDF.*damaged"),
        ("fit.npz", r"pass np\.load\(.*fit\.npz"),
        ("fit.parquet", r"pass pd\.read_parquet"),
        (".", r"no Zarr store and has no CSV files.*'fit\.nc'"),
        ("fit.n*", "must give the CSV files of one CmdStan fit"),
    ],
)
def test_files_that_are_no_fit(tmp_path, name, cause):
    for other in ("fit.nc", "fit.npz", "fit.parquet"):
        (tmp_path / other).write_text("no fit")
    with pytest.raises(ValueError, match=cause):
        alr.diagnose(tmp_path / name)


def test_a_csv_file_that_is_not_stan_s(tmp_path):
    (tmp_path / "draws.csv").write_text("chain,draw,mu\n0,0,1.5\n")
    with pytest.raises((ValueError, ImportError), match=r"pd\.read_csv\(path"):
        alr.diagnose(tmp_path / "draws.csv")


def test_missing_files(tmp_path):
    for data in (tmp_path / "out_*.csv", [tmp_path / "out_1.csv"]):
        with pytest.raises(FileNotFoundError, match="out_"):
            alr.diagnose(data)


def test_a_store_without_zarr_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "zarr.json").touch()
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match="pip install zarr"):
        alr.diagnose(tmp_path)


def test_a_name_with_the_signs_of_a_pattern_and_a_loaded_archive(rng, tmp_path):
    draws = graded(rng)
    labelled(a=draws).to_netcdf(tmp_path / "fit[1].nc")
    np.savez(tmp_path / "fit.npz", a=draws)
    with np.load(tmp_path / "fit.npz") as archive:
        for data in (tmp_path / "fit[1].nc", archive):
            assert alr.rhat_inf(data)["a"] == alr.rhat_inf(draws)
