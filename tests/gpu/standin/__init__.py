"""A strict stand-in for CuPy, backed by NumPy, for testing the GPU path without a GPU.

It refuses what CuPy refuses: host arrays as operands, implicit conversion to NumPy, and names or
arguments that the installed CuPy lacks, and arrays of a device other than the current one. It
counts calls, waits, copies and temporaries. It shows nothing about time, streams or rounding.
"""

import contextlib
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np

from . import costs, cublas, linalg, surface
from .array import Device, call, ndarray, unwrap, wrap
from .raw import RawModule
from .state import OutOfMemoryError, control

_GENERATORS = (None, 100, 101, 121, 141, 142, 161)  # cuRAND's pseudorandom curandRngType values


class _Namespace(ModuleType):
    """The names that both CuPy and the NumPy module ``source`` have."""

    def __init__(self, prefix, source, **own):
        super().__init__(f"cupy.{prefix}".rstrip("."))
        self.__spec__ = ModuleSpec(self.__name__, None)
        vars(self).update(own, _prefix=prefix, _source=source)

    def __getattr__(self, name):
        path = self._prefix + name
        if name.startswith("_") or not surface.has(path):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        value = getattr(self._source, name)
        if isinstance(value, ModuleType):
            raise AttributeError(f"the stand-in has no cupy.{path}")
        if callable(value) and not isinstance(value, type):
            value = _function(path, value)
        setattr(self, name, value)
        return value


def _function(path, function):
    return lambda *args, **kwargs: call(path, function, args, kwargs)


def _upload(path):
    def upload(a, *args, **kwargs):
        surface.check_call(path, (a, *args), kwargs)
        blocking = kwargs.pop("blocking", False)
        if isinstance(a, ndarray) and a.device.id != control.device:
            control.called["peer copy"] += 1
            a = wrap(np.array(unwrap(a)), keep_order=True)
        if not isinstance(a, ndarray):  # the device never shares the host's memory
            host = np.array(unwrap(a, host_allowed=True))
            costs.upload(host, blocking)
            a = wrap(host.astype(host.dtype.newbyteorder("="), copy=False), keep_order=True)
        return call(path, getattr(np, path), (a, *args), kwargs)

    return upload


def asnumpy(a, stream=None, order="C", out=None, *, blocking=True):
    return a.get(stream, order, out) if isinstance(a, ndarray) else np.asarray(a, order=order)


def from_dlpack(array, *, device=None, copy=None):
    if array.__dlpack_device__()[0] not in (2, 13):
        raise TypeError("CPU arrays cannot be directly imported to CuPy. Use `cupy.array` instead.")
    memory = np.from_dlpack(array)
    return wrap(memory, sources=[memory], device=array.__dlpack_device__()[1])


class RandomState:
    def __init__(self, seed=None, method=None):
        if method not in _GENERATORS:
            raise ValueError(f"cuRAND has no generator {method}")
        if seed is not None and not 0 <= seed < 2**64:
            raise ValueError("Seed must be an integer between 0 and 2**64 - 1")
        control.called["RandomState"] += 1
        self._generator = np.random.default_rng(seed)

    def standard_normal(self, size=None, dtype=float):
        control.called["standard_normal"] += 1
        return wrap(np.asarray(self._generator.standard_normal(size, dtype)))


class Stream(contextlib.nullcontext):
    def __init__(self, null=False, non_blocking=False, ptds=False):
        super().__init__(self)

    def synchronize(self):
        control.waits += 1


def _properties(device):
    return {
        "name": b"stand-in",
        "major": control.capability[0],
        "minor": control.capability[1],
        "multiProcessorCount": control.processors,
        "totalGlobalMem": control.free_bytes,
        "sharedMemPerBlock": 48 * 1024,
        "sharedMemPerBlockOptin": control.shared_bytes,
        "maxThreadsPerBlock": 1024,
        "warpSize": 32,
    }


def create():
    """A new module to install as ``cupy``, with ``control`` back at its defaults."""
    control.reset()
    runtime = SimpleNamespace(
        getDevice=lambda: control.device,
        getDeviceCount=lambda: control.devices,
        driverGetVersion=lambda: 13000,
        getDeviceProperties=_properties,
        memGetInfo=lambda: (control.free_bytes, control.free_bytes),
        deviceSynchronize=lambda: control.require_device() or Device().synchronize(),
    )
    pool = SimpleNamespace(
        free_bytes=lambda: 0,
        free_all_blocks=lambda: None,
        get_limit=lambda: control.pool_limit,
        used_bytes=lambda: control.pool_used,
    )
    replaced = {n: _function(f"linalg.{n}", getattr(linalg, n)) for n in linalg.REPLACED}
    return _Namespace(
        "",
        np,
        __version__="14.0.0",
        control=control,
        ndarray=ndarray,
        RawModule=RawModule,
        array=_upload("array"),
        asarray=_upload("asarray"),
        asanyarray=_upload("asanyarray"),
        asnumpy=asnumpy,
        from_dlpack=from_dlpack,
        get_default_memory_pool=lambda: pool,
        linalg=_Namespace("linalg.", np.linalg, **replaced),
        random=SimpleNamespace(RandomState=RandomState),
        cuda=SimpleNamespace(
            runtime=runtime,
            cublas=cublas,
            get_cublas_handle=lambda: control.device,
            set_allocator=lambda allocator: None,
            Device=Device,
            Stream=Stream,
            get_current_stream=Stream,
            memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
        ),
    )
