"""Imports point one way, and only the backend names CuPy."""

import ast
import importlib.util
from pathlib import Path

import pytest

import gpucorcon

ROOT = Path(gpucorcon.__file__).parent
LAYERS = [
    "errors",
    "axes fields labels options slicing unpacking",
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
    "batched eem",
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
