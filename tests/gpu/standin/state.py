"""What a test can observe and set on the pretend devices."""

import threading
from collections import Counter
from dataclasses import dataclass, field


class OutOfMemoryError(MemoryError):
    pass


class CUDARuntimeError(RuntimeError):
    __module__ = "cupy_backends.cuda.api.runtime"


@dataclass
class Control:
    """Reached as ``standin.control``. Each test starts from the defaults."""

    called: Counter = field(default_factory=Counter)
    """Calls that allocate, compute or transfer, by name. A view is none, and a function that
    CuPy runs as a loop is one for each matrix."""
    waits: int = 0
    """Times that the host stopped for the device: downloads, results whose size the host must
    read, as ``flatnonzero``'s, blocking uploads and explicit synchronisations."""
    launches: list[str] = field(default_factory=list)
    """The name of each kernel launched."""
    largest: int = 0
    """Bytes of the largest new array, CuPy's own temporaries included."""
    copied: int = 0
    """Bytes of operands that ``matmul`` copied because they were not in C order."""
    pinned: int = 0
    """Bytes of the largest host buffer pinned for an upload, which CuPy then keeps."""
    jacobi_side: int = 0
    """The side of the largest single matrix that ``eigh`` took as a stack, by Jacobi rotations."""

    devices: int = 2
    capability: tuple[int, int] = (9, 0)
    processors: int = 132
    allocation_limit: float = float("inf")
    """Any one new array of more bytes than this raises ``OutOfMemoryError``."""
    free_bytes: int = 2**36
    """What ``memGetInfo`` reports."""
    pool_limit: int = 0
    """The limit of CuPy's memory pool, which ``memGetInfo`` does not show. 0 is none."""
    pool_used: int = 0
    lost: bool = False
    """Whether a kernel has read an illegal address, after which the device never answers again."""
    shared_bytes: int = 227 * 1024
    """The most shared memory that a block can ask for. Set it before the first launch."""
    emulated: bool = False
    """Whether kernels run from their CUDA source, which is slow, or as ``shortcuts.py`` has them.
    Set it before the first launch."""
    thread_order: str = "forward"
    """How a kernel's threads take turns between barriers: forward, backward or shuffled."""
    _thread: threading.local = field(default_factory=threading.local)

    @property
    def calls(self):
        return self.called.total()

    @property
    def device(self):
        """The current device, which each thread chooses for itself."""
        return getattr(self._thread, "device", 0)

    def use(self, device):
        if not 0 <= device < self.devices:
            raise RuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        self._thread.device = device

    def reset(self):
        self.__init__()

    def reset_counts(self):
        self.called, self.launches = Counter(), []
        self.waits = self.largest = self.copied = self.pinned = self.jacobi_side = 0

    def require_device(self):
        if self.lost:
            raise CUDARuntimeError(
                "cudaErrorIllegalAddress: an illegal memory access was encountered"
            )

    def allocate(self, size):
        self.require_device()
        if size > self.allocation_limit:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
        self.largest = max(self.largest, size)


control = Control()
