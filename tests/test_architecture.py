"""Imports point one way and form no circle, and only the backend names CuPy."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import pytest

import gpucorcon

ROOT = Path(gpucorcon.__file__).parent
LAYERS = [
    "errors",
    "axes fields labels options slicing times unpacking",
    "backend",
    "algebra",
    "files datasets reporting",
    "data",
    "unfolding preparation",
    "tucker_models",
    "cp",
    "models",
    "studies",
    "ranks",
    "batched eem peaks",
    "cli",
    "__main__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
MODULES = [path.relative_to(ROOT) for path in ROOT.rglob("*.py") if path != ROOT / "__init__.py"]


def imports(module):
    package = ".".join(["gpucorcon", *module.parts[:-1]])
    for node in ast.walk(ast.parse((ROOT / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_imports_point_down(module):
    layer = Path(module.parts[0]).stem
    for top, *inner in (name.split(".") for name in imports(module)):
        assert top != "cupy" or layer == "backend"
        if top == "gpucorcon" and inner and inner[0] in LEVEL:
            assert LEVEL[inner[0]] <= LEVEL[layer], inner


def test_no_imports_form_a_circle():
    """Those within functions and those for type checkers count too."""
    names = {
        ".".join(["gpucorcon", *path.with_suffix("").parts]).removesuffix(".__init__"): path
        for path in MODULES
    }
    graph = {
        name: {one if one in names else one.rpartition(".")[0] for one in imports(path)} - {name}
        for name, path in names.items()
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))
