"""The stand-in's array: host memory that refuses to meet NumPy's."""

import sys
from types import SimpleNamespace

import numpy as np

from . import costs, surface
from .state import control

# Where CuPy takes a host array or list: the first argument, or the one at this position.
_HOST_ARGUMENT = {"array": 0, "asarray": 0, "asanyarray": 0, "take": 1, "ndim": 0, "shape": 0}
# The only new arrays that are not in C order.
_KEEP_ORDER = {"array", "asarray", "asanyarray", "asfortranarray", "astype", "copy"}
_MAKE = {"empty", "zeros", "ones", "full", "empty_like", "zeros_like", "ones_like", "full_like"}
_LISTS_ALLOWED = {"concatenate", "stack", "vstack", "hstack", "column_stack", "einsum"}


def _refuse(value):
    raise TypeError(f"Unsupported type {type(value)}")


def unwrap(value, host_allowed=False):
    """The memory behind device arrays, wherever they are in ``value``."""
    if isinstance(value, ndarray):
        return value._memory
    if isinstance(value, np.ndarray) and not host_allowed:
        _refuse(value)
    if type(value) in (list, tuple):
        return type(value)(unwrap(item, host_allowed) for item in value)
    return value


def _arrays(value):
    if isinstance(value, ndarray):
        yield value
    elif type(value) in (list, tuple):
        for item in value:
            yield from _arrays(item)


def require_current(operands):
    """Refuse arrays of another device, as CuPy does between cards without peer access."""
    for array in _arrays(operands):
        if array._device != control.device:
            raise ValueError(
                f"The device where the array resides ({array._device}) is different from the"
                f" current device ({control.device})."
            )


def _is_view(value, sources):
    arrays = (source for source in sources if isinstance(source, np.ndarray))
    if isinstance(value, list) and value:  # as from ``array_split``
        return all(_is_view(item, sources) for item in value)
    return isinstance(value, np.ndarray) and any(np.may_share_memory(value, a) for a in arrays)


def wrap(value, keep_order=False, sources=(), device=None):
    """A result as device arrays, scalars included. One that is none of ``sources`` is new."""
    if isinstance(value, tuple | list):
        kind = list if isinstance(value, list) else tuple
        return kind(wrap(item, keep_order, sources, device) for item in value)
    if not isinstance(value, np.ndarray | np.generic):
        return value
    value = np.asarray(value)
    if value.dtype.kind not in "biufc":
        raise ValueError(f"Unsupported dtype {value.dtype}")
    if not _is_view(value, sources):
        control.allocate(value.nbytes)
        value = value if keep_order else np.asarray(value, order="C")
    result = object.__new__(ndarray)
    result._memory, result._device = value, control.device if device is None else device
    return result


def call(path, function, args, kwargs):
    """NumPy's ``function`` under the rules of ``cupy.<path>``."""
    surface.check_call(path, args, kwargs)
    name = path.rpartition(".")[2]
    if isinstance(function, np.ufunc) or (name not in {*_LISTS_ALLOWED, *_MAKE, *_HOST_ARGUMENT}):
        for operand in args if isinstance(function, np.ufunc) or name == "where" else args[:1]:
            if isinstance(operand, list):
                _refuse(operand)
    plain = [unwrap(a, _HOST_ARGUMENT.get(name) == n) for n, a in enumerate(args)]
    with np.errstate(all="ignore"):  # a GPU raises no floating-point warnings
        result = function(*plain, **{key: unwrap(value) for key, value in kwargs.items()})
    view = "out" not in kwargs and _is_view(result, plain)
    if not view:
        require_current([args, *kwargs.values()])
        costs.charge(name, plain)
    if isinstance(kwargs.get("out"), ndarray):
        return kwargs["out"]
    if name in ("empty", "empty_like"):
        result.fill(np.nan if result.dtype.kind in "fc" else 113)
    if name == "diagonal":  # CuPy documents a writable view
        result.setflags(write=plain[0].flags.writeable)
    if args and isinstance(args[0], ndarray) and result is plain[0]:
        return args[0]
    return wrap(result, name in _KEEP_ORDER | _MAKE, plain, args[0]._device if view else None)


def _index(key):
    """A key for the host memory, and whether it is advanced indexing."""
    parts = unwrap(key if isinstance(key, tuple) else (key,), host_allowed=True)
    arrays = [np.asarray(part) for part in parts if isinstance(part, np.ndarray | list)]
    if any(array.dtype == bool for array in arrays):
        if len(arrays) > 1:
            raise ValueError("CuPy only supports slices that consist of one boolean array")
        control.waits += 1
    return parts, bool(arrays)


class Device:
    def __init__(self, device=None):
        self.id = control.device if device is None else int(device)

    def __int__(self):
        return self.id

    def __enter__(self):
        self._previous = control.device
        control.use(self.id)
        return self

    def __exit__(self, *error):
        control.use(self._previous)

    def synchronize(self):
        control.waits += 1


class ndarray:
    __slots__ = ("__weakref__", "_device", "_memory")
    __array_priority__ = 100
    __hash__ = None

    def __getattr__(self, name):
        path = f"ndarray.{name}"
        if name.startswith("_") or name in ("base", "flat") or not surface.has(path):
            raise AttributeError(f"'ndarray' object has no attribute {name!r}")
        value = getattr(self._memory, name)
        if not callable(value):
            return wrap(value, sources=[self._memory], device=self._device)
        method = getattr(np.ndarray, name)
        return lambda *args, **kwargs: call(path, method, (self, *args), kwargs)

    shape = property(lambda self: self._memory.shape)
    device = property(lambda self: Device(self._device))
    data = property(lambda self: SimpleNamespace(ptr=self._memory.ctypes.data))

    @property
    def flags(self):
        names = ("c_contiguous", "f_contiguous", "owndata", "fnc", "forc")
        return SimpleNamespace(**{name: getattr(self._memory.flags, name) for name in names})

    def get(self, stream=None, order="C", out=None, blocking=True):
        control.called["download"] += 1
        control.waits += 1
        if out is None:
            return self._memory.copy(order)
        out[...] = self._memory
        return out

    def set(self, arr, stream=None):
        if not isinstance(arr, np.ndarray) or (arr.dtype, arr.shape) != (self.dtype, self.shape):
            raise TypeError("Only a numpy.ndarray of the same type and shape can be set")
        if not self.flags.forc:
            raise RuntimeError("Cannot set to non-contiguous array")
        control.called["upload"] += 1
        control.waits += 1
        self._memory[...] = arr

    def __array__(self, dtype=None, copy=None):
        raise TypeError(
            "Implicit conversion to a NumPy array is not allowed. "
            "Please use `.get()` to construct a NumPy array explicitly."
        )

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        if method != "__call__" or not surface.has(ufunc.__name__):
            return NotImplemented
        if "out" in kwargs:
            (kwargs["out"],) = kwargs["out"]
        return call(ufunc.__name__, ufunc, args, kwargs)

    def __array_function__(self, function, types, args, kwargs):
        found = sys.modules["cupy"]
        for name in [*function.__module__.split(".")[1:], function.__name__]:
            found = getattr(found, name, None)
        if found is None or any(kind is not ndarray for kind in types):
            return NotImplemented
        return found(*args, **kwargs)

    def __dlpack_device__(self):
        return (2, self._device)

    def __dlpack__(self, *, stream=None, **options):
        return self._memory.__dlpack__(**options)

    def __len__(self):
        return len(self._memory)

    def __iter__(self):
        return (self[n] for n in range(len(self)))

    def __getitem__(self, key):
        parts, advanced = _index(key)
        if not advanced and not any(part is Ellipsis for part in parts):
            parts = (*parts, ...)  # a single entry is a view too
        if advanced:
            require_current([self, key])
            control.called["getitem"] += 1
        return wrap(self._memory[parts], sources=[self._memory], device=self._device)

    def __setitem__(self, key, value):
        parts, advanced = _index(key)
        if not advanced and not isinstance(value, ndarray) and np.size(value) != 1:
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        require_current([self, key, value])
        control.called["setitem"] += 1
        with np.errstate(all="ignore"):
            self._memory[parts] = unwrap(value, host_allowed=True)

    def __repr__(self):
        return f"standin.{self._memory!r}"

    def __format__(self, spec):
        return format(self.get(), spec)


def _operator(ufunc, form):
    def method(self, *other):
        if other and getattr(other[0], "__array_ufunc__", True) is None:
            return NotImplemented
        operands = (*other, self) if form == "r" else (self, *other)
        return call(ufunc.__name__, ufunc, operands, {"out": self} if form == "i" else {})

    return method


def _scalar(kind):
    return lambda self: kind(self.get())


_BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.true_divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
_PLAIN = {
    "matmul": np.matmul,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "neg": np.negative,
    "pos": np.positive,
    "abs": np.absolute,
    "invert": np.invert,
}
for _forms, _table in ((("", "r", "i"), _BINARY), (("",), _PLAIN), (("r",), {"matmul": np.matmul})):
    for _name, _ufunc in _table.items():
        for _form in _forms:
            setattr(ndarray, f"__{_form}{_name}__", _operator(_ufunc, _form))
for _kind in (bool, int, float, complex):
    setattr(ndarray, f"__{_kind.__name__}__", _scalar(_kind))
