"""The stand-in's ``RawModule``: g++ builds the CUDA source over ``device.h``, to run on the CPU."""

import ctypes
import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from ..needs import require
from . import shortcuts, surface
from .array import ndarray, require_current, unwrap
from .state import control

_HEADER = Path(__file__).with_name("device.h")
_FLAGS = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-gnu-unique", "-fcf-protection=none"]
_WARNINGS = ["-Wall", "-Werror", "-Wno-unknown-pragmas", "-Wno-maybe-uninitialized"]


class KernelError(RuntimeError):
    pass


@functools.cache
def _build(code, name, options):
    require(sys.platform == "linux" and shutil.which("g++"), "g++ on Linux")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, f"{name}.so")
        command = ["g++", *_FLAGS, *_WARNINGS, *options, "-include", _HEADER, "-o", library]
        text = f"{code}\nEXPORT({name})\n"
        built = subprocess.run([*command, "-xc++", "-"], input=text, capture_output=True, text=True)
        if built.returncode:
            raise KernelError(built.stderr)
        loaded = ctypes.PyDLL(str(library))  # keeps the GIL: the harness runs one launch at a time
    parameters, launch = loaded[f"{name}_parameters"], loaded[f"{name}_launch"]
    parameters.restype = launch.restype = ctypes.c_char_p
    return parameters().decode(), launch


def _thread_order(threads):
    warps = np.arange(threads, dtype=np.intc).reshape(-1, 32)
    if control.thread_order == "shuffled":
        rng = np.random.default_rng(threads)
        return np.ascontiguousarray(rng.permuted(rng.permutation(warps), axis=1))
    return {"forward": warps, "backward": warps[::-1, ::-1].copy()}[control.thread_order]


def _memory(argument):
    if isinstance(argument, ndarray):
        if not argument.flags.c_contiguous:
            raise KernelError("a kernel ignores strides, and this array is not in C order")
        return unwrap(argument)
    return np.array(unwrap(argument))  # Python's int and float go as 64 bits, as in CuPy


class RawKernel:
    def __init__(self, name, parameters=None, launch=None):
        self.name, self._parameters, self._launch = name, parameters, launch
        self.max_dynamic_shared_size_bytes = 48 * 1024

    def __call__(self, grid, block, args, *, shared_mem=0):
        (blocks,), (threads,) = grid, block
        if blocks < 1 or threads % 32 or not 0 < threads <= 1024:
            raise KernelError(f"cannot launch {blocks} blocks of {threads} threads")
        if not shared_mem <= self.max_dynamic_shared_size_bytes <= control.shared_bytes:
            raise KernelError(f"{shared_mem} bytes of shared memory are not allowed")
        require_current(args)
        pairs = [(isinstance(argument, ndarray), _memory(argument)) for argument in args]
        control.launches.append(self.name)
        control.called[self.name] += 1
        if self._launch is None:
            with np.errstate(all="ignore"):
                getattr(shortcuts, self.name)(*(m if array else m.item() for array, m in pairs))
            return
        given = "".join(f"{'*' if array else ' '}{m.dtype.kind}{m.itemsize}" for array, m in pairs)
        if given != self._parameters:
            raise KernelError(f"{self.name} takes {self._parameters!r}, not {given!r}")
        order = _thread_order(threads)
        addresses = np.array([m.ctypes.data for _, m in pairs], dtype=np.uintp)
        sizes = np.array([m.nbytes if array else -1 for array, m in pairs], dtype=np.longlong)
        flush_with_end = control.thread_order != "backward"
        shape = (int(blocks), int(threads), int(shared_mem), order.ctypes, flush_with_end)
        if error := self._launch(*shape, len(pairs), addresses.ctypes, sizes.ctypes):
            raise KernelError(f"{self.name}: {error.decode()}")


class RawModule:
    def __init__(self, *args, **kwargs):
        surface.check_call("RawModule", args, kwargs)
        self._code, self._options = kwargs["code"], kwargs.get("options", ())

    def get_function(self, name):
        if not control.emulated and hasattr(shortcuts, name):
            return RawKernel(name)
        return RawKernel(name, *_build(self._code, name, self._options))
