import ast
import graphlib
import inspect
import os
import re
import shutil
import subprocess
import sys

import arviz
import numpy as np
import pytest
import xarray as xr

import arviz_localrhat as alr
from tests.chains import graded, labelled
from tests.examples import ROOT

PACKAGE = ROOT / "arviz_localrhat"
PUBLIC = {name: getattr(alr, name) for name in alr.__all__ if name != "sbc"}
PUBLIC |= {f"sbc.{name}": getattr(alr.sbc, name) for name in alr.sbc.__all__}


def python(code, **options):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_is_documented_with_an_example(name):
    assert ">>>" in PUBLIC[name].__doc__
    assert re.search(rf"^ +{name}$", (ROOT / "docs" / "api.rst").read_text(), re.MULTILINE)
    if inspect.isfunction(PUBLIC[name]):
        for parameter in inspect.signature(PUBLIC[name]).parameters:
            assert re.search(
                rf"^(\*\*|\w+, )*{parameter}\b", inspect.getdoc(PUBLIC[name]), re.MULTILINE
            )


def test_accessors_delegate(rng):
    data = labelled(a=graded(rng, 2))
    tree = xr.DataTree.from_dict({"posterior": data})
    for holder in (data, data["a"], tree, tree["posterior"]):
        xr.testing.assert_identical(
            holder.localrhat.local_rhat(0.2, split=True), alr.local_rhat(holder, 0.2, split=True)
        )
    assert "curve" in data.localrhat.plot_local_rhat(backend="none").viz.children
    on_data = {
        name
        for name, function in PUBLIC.items()
        if inspect.isfunction(function)
        and "." not in name
        and next(iter(inspect.signature(function).parameters), None) in ("data", "ranks", "study")
    }
    assert set(dir(data.localrhat)) == on_data


def test_register_replaces_nothing():
    code = """
import arviz as az, arviz_localrhat as alr
az.local_ess, own = "theirs", az.summary
assert not hasattr(az, "rhat_inf")
alr.register()
print(az.plot_local_rhat is alr.plot_local_rhat, az.local_ess, az.summary is own)
"""
    assert python(code).split() == ["True", "theirs", "True"]


def test_import_and_use_change_no_setting_and_load_no_sampler():
    code = """
import sys, warnings
import arviz, arviz_base, matplotlib, numba, numpy, xarray
def settings():
    options = {k: v for k, v in vars(numba.config).items() if k.isupper()}
    return repr([dict(arviz.rcParams), dict(arviz_base.rcParams), dict.copy(matplotlib.rcParams),
                 options, numpy.geterr(), dict(xarray.get_options()), warnings.filters])
before, modules = settings(), set(sys.modules)
import arviz_localrhat as alr
print(settings() == before, "arviz_localrhat.plots" in sys.modules)
alr.diagnose(numpy.random.default_rng(0).normal(size=(2, 50)))
samplers = {"pymc", "cmdstanpy", "numpyro", "emcee"}
print(settings() == before, samplers & (set(sys.modules) - modules))
"""
    assert python(code).split() == ["True", "False", "True", "set()"]


def test_import_works_with_no_writable_cache(tmp_path):
    # A file in the place of each cache folder blocks it for every user, root included.
    copy = shutil.copytree(
        PACKAGE, tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__")
    )
    (copy / "_core" / "__pycache__").touch()
    (tmp_path / "blocked").touch()
    code = f"""
import os, arviz
os.environ.update(HOME={str(tmp_path / "blocked")!r}, XDG_CACHE_HOME={str(tmp_path / "blocked")!r})
import arviz_localrhat as alr
from arviz_localrhat._core.rhat import _scan_peak
print(alr.rhat_inf([[1, 2, 3, 4], [3, 4, 5, 6]]), _scan_peak.stats.cache_path)
"""
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    value, cache = python(code, cwd=tmp_path, env=environment).split()
    assert (float(value), cache) == (pytest.approx(np.sqrt(1.5)), "None")


def imports_of(path):
    """The modules and names that a file imports, each by its absolute dotted name."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = ".".join([*base, *filter(None, [node.module])])
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_go_one_way():
    layers = ["_checks", "_docs", "_core", "_data", "_progress", "convergence", "sbc", "plots"]
    n_checked = 0
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).with_suffix("").parts[0]
        for name in imports_of(path) if layer in layers else ():
            top, *rest = name.split(".")
            if top == PACKAGE.name:
                assert rest[:1] in [[above] for above in layers[: layers.index(layer) + 1]], path
                n_checked += 1
            assert (
                layer != "_core"
                or not top.startswith(("xarray", "pandas", "arviz"))
                or top == PACKAGE.name
            ), path
    assert n_checked > 100


def test_no_modules_import_each_other():
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
        if path.name != "__init__.py"
    }
    needs = {
        module: {name.rpartition(".")[0] for name in imports_of(path)} & modules.keys()
        for module, path in modules.items()
    }
    assert set(graphlib.TopologicalSorter(needs).static_order()) == modules.keys()


def test_the_readme_shows_what_its_example_prints(capsys):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    code, shown = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", readme, re.DOTALL).groups()
    exec(code, {})
    printed = capsys.readouterr().out
    # ArviZ 0.23 ships another run of the same model.
    if arviz.__version__ < "1":
        printed, shown = (re.findall(r"Try first:.*", text) for text in (printed, shown))
    assert printed == shown


def test_the_quickstart_runs(tmp_path):
    script = ROOT / "docs" / "examples" / "quickstart.py"
    output = python(script.read_text(), cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert "r_hat_inf_q" in output
    assert "Do not trust this fit" in output
    assert (tmp_path / "diagnosis.png").read_bytes().startswith(b"\x89PNG")
