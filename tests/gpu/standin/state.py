"""What a test can observe and set on the pretend device."""

from dataclasses import dataclass, field


class OutOfMemoryError(MemoryError):
    pass


@dataclass
class Control:
    """Reached as ``standin.control``. Each test starts from the defaults."""

    transfers: int = 0
    """Device-to-host copies so far, including those that size a result, as ``flatnonzero``'s."""
    allocation_limit: float = float("inf")
    """Any one new array of more bytes than this raises ``OutOfMemoryError``."""
    free_bytes: int = 2**31
    """What ``memGetInfo`` reports."""
    shared_bytes: int = 227 * 1024
    """The most shared memory that a block can ask for. Set it before the first launch."""
    thread_order: str = "forward"
    """How a kernel's threads take turns between barriers: forward, backward or shuffled."""
    launches: list[str] = field(default_factory=list)
    """The name of each kernel launched so far."""

    def reset(self):
        self.__init__()

    def allocate(self, size):
        if size > self.allocation_limit:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")


control = Control()
