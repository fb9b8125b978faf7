import runpy
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).parents[1]


def load_example(name):
    """The names that a script of docs/examples defines, without running its main part."""
    return SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "examples" / f"{name}.py")))
