"""How long a job should take on the CPU and on a GPU.

The estimates use fixed figures and the hardware's description, never a timing or the state of a
cache. The backends draw different samples from one seed, so a choice that could change between
two runs would change their results.
"""

from __future__ import annotations

import math
from typing import NamedTuple

CORE_PRODUCT_RATE = 5e10
"""Operations a second of one core in large float64 matrix products."""
CORE_SMALL_RATE = 5e9
"""The same in stacks of small fits and factorisations."""
FURTHER_CORE = 0.6
"""What each core after the first adds."""
WORKER_START = 1.0
"""Seconds for worker processes to start and import NumPy."""

GPU_PRODUCT_SHARE, GPU_SMALL_SHARE = 0.5, 0.03
"""The part of a card's float64 rate that each kind of work is expected to reach."""
CALL, WAIT = 20e-6, 50e-6
"""Seconds for one call into CuPy, and for one wait for the device."""
UPLOAD_RATE = 6e9
"""Bytes a second from pageable host memory."""
RESIDENT_SHARE, PASSES = 0.2, 10
"""A tensor above this part of the card's memory is sent anew in each of about that many passes."""
START = 0.5
"""Seconds that each process takes to import CuPy and open the CUDA libraries."""
COMPILE, JOBS_PER_COMPILE = 10.0, 25
"""Seconds to compile a job's kernels, and the jobs that share that cost through the disk cache."""

HOST_ENTRIES = 2**20
"""One step of a fit costs a GPU about a hundred calls and a wait. In that time one core takes the
same step on this many entries, so a smaller fit runs on the host whatever the backend."""


class Job(NamedTuple):
    """The work that a GPU would take over, and what it would cost to hand it over."""

    products: float = 0.0
    """Operations in large matrix products."""
    small: float = 0.0
    """Operations in stacks of small fits and factorisations."""
    upload: float = 0.0
    """Bytes to send to the device."""
    calls: float = 3000
    waits: float = 150
    """The defaults are those of a search or an iteration whose passes run on the device."""
    workers: bool = False
    """Whether several cores would first have to start a process each."""

    def cpu_seconds(self, cores: int) -> float:
        one = self.products / CORE_PRODUCT_RATE + self.small / CORE_SMALL_RATE
        return one / (1 + FURTHER_CORE * (cores - 1)) + WORKER_START * (self.workers and cores > 1)

    def gpu_seconds(self, float64_rate: float = math.inf, memory: float = math.inf) -> float:
        """On a card with that rate and memory; by default the least that any card could take."""
        upload = self.upload * (PASSES if self.upload > RESIDENT_SHARE * memory else 1)
        operations = self.products / GPU_PRODUCT_SHARE + self.small / GPU_SMALL_SHARE
        handing = upload / UPLOAD_RATE + self.calls * CALL + self.waits * WAIT
        return START + COMPILE / JOBS_PER_COMPILE + handing + operations / float64_rate
