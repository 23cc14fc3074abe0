import importlib

import numpy as np
import pytest

from gpucorcon.backend import launch
from gpucorcon.backend.arrays import to_host


class Device:
    """Calls launchers with host data, on the stand-in or a real GPU."""

    def __init__(self, xp, pretend):
        self.xp = xp
        self.control = xp.control if pretend else None
        if self.control:
            self.control.emulated = True

    def upload(self, value):
        if isinstance(value, list):
            return [self.upload(item) for item in value]
        return self.xp.asarray(value) if isinstance(value, np.ndarray) else value

    def launch(self, function, *args):
        """What the launcher for ``function`` returns, left on the device."""
        ready = getattr(launch, function.__name__)(*map(self.upload, args))
        return ready and ready.start()

    def run(self, function, *args):
        """The kernel's result on the host. It must repeat bit for bit in any order of threads."""
        results = []
        for order in ("forward", "backward", "shuffled"):
            if self.control:
                self.control.thread_order = order
            result = self.launch(function, *args)
            assert result is not None, "the launcher declined"
            results.append(_download(result))
            np.testing.assert_equal(results[-1], results[0], err_msg=f"{order} order")
        return results[0]


def _download(value):
    if isinstance(value, list | tuple):
        return [_download(item) for item in value]
    return to_host(value)


@pytest.fixture
def device(backend, request):
    """For tests marked ``on_devices``."""
    return Device(
        importlib.import_module(backend), request.node.callspec.params["backend"] != "cupy"
    )


@pytest.fixture
def rng():
    return np.random.default_rng(7)
