"""The CPU harness catches the mistakes that it is there to catch."""

import numpy as np
import pytest

from .standin.raw import KernelError

SOURCE = """
extern __shared__ double shared_memory[];
extern "C" __global__ void reverse(double* values, int global, int shared, int waiting) {
    const int t = threadIdx.x;
    shared_memory[t + shared] = values[t + global];
    if (t < waiting) __syncthreads();
    values[t] = shared_memory[63 - t];
}
"""


def reverse(xp, values, global_offset=0, shared_offset=0, waiting=64, integer=np.int32, shared=512):
    kernel = xp.RawModule(code=SOURCE).get_function("reverse")
    scalars = map(integer, (global_offset, shared_offset, waiting))
    kernel((1,), (64,), (values, *scalars), shared_mem=shared)
    return values.tolist()


def test_a_missing_barrier_makes_the_result_depend_on_the_order_of_threads(standin):
    unsynchronised = set()
    for order in ("forward", "backward", "shuffled"):
        standin.control.thread_order = order
        assert reverse(standin, standin.arange(64.0)) == list(range(63, -1, -1))
        unsynchronised.add(str(reverse(standin, standin.arange(64.0), waiting=0)))
    assert len(unsynchronised) > 1


@pytest.mark.parametrize(
    ("order", "mistake", "message"),
    [
        ("forward", {"global_offset": 1}, "access out of bounds"),
        ("backward", {"global_offset": -1}, "access out of bounds"),
        ("forward", {"shared_offset": 1}, "access out of bounds"),
        ("backward", {"shared_offset": -1}, "access out of bounds"),
        ("backward", {"shared_offset": 1}, "write out of bounds"),
        ("forward", {"waiting": 32}, "diverge"),
        ("forward", {"waiting": 40}, "diverge"),
        ("forward", {"integer": int}, "takes"),
        ("forward", {"shared": 48 * 1024 + 8}, "not allowed"),
    ],
)
def test_a_mistake_is_an_error(standin, order, mistake, message):
    standin.control.thread_order = order
    with pytest.raises(KernelError, match=message):
        reverse(standin, standin.arange(64.0), **mistake)


def test_arrays_must_be_on_the_device_and_in_c_order(standin):
    with pytest.raises(KernelError, match="C order"):
        reverse(standin, standin.arange(128.0)[::2])
    with pytest.raises(TypeError):
        reverse(standin, np.arange(64.0))
