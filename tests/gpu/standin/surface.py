"""Which names and arguments the installed CuPy has. Without one, all of NumPy's pass."""

import ast
import functools
import inspect
import re

try:
    import cupy as real
except ImportError:
    real = None

_UFUNC_KEYWORDS = {"out", "dtype", "casting"}


def _find(path):
    return functools.reduce(getattr, path.split("."), real)


@functools.cache
def has(path):
    """Whether ``cupy.<path>`` exists."""
    try:
        return real is None or _find(path) is not None
    except AttributeError:
        return False


@functools.cache
def signature(path):
    """The signature of ``cupy.<path>``; a compiled function has it atop its docstring."""
    if real is None:
        return None
    function = _find(path)
    line = re.match(r"[\w.]+\((.*)\)( -> \w+)?$", (function.__doc__ or "").partition("\n")[0])
    if line and not inspect.isfunction(function):
        parameters = re.sub(r"\b\w+ (?=\w)|\\", "", line[1])  # drop C types and escapes
        stub = ast.parse(f"lambda {parameters}: None", mode="eval")
        return inspect.signature(eval(compile(stub, path, "eval"), {}))
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        return None


@functools.cache
def _check(path, positional, keywords):
    if real is not None and isinstance(_find(path), real.ufunc):
        if unknown := set(keywords) - _UFUNC_KEYWORDS:
            raise TypeError(f"Wrong arguments {sorted(unknown)} for cupy.{path}")
    elif known := signature(path):
        try:
            known.bind(*range(positional), **dict.fromkeys(keywords))
        except TypeError as error:
            raise TypeError(f"cupy.{path}: {error}") from None


def check_call(path, args, kwargs):
    """Raise ``TypeError`` if ``cupy.<path>`` does not take these arguments."""
    _check(path, len(args), tuple(kwargs))
