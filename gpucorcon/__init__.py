"""How many PARAFAC components does my tensor have?

Names are imported on first use, so that importing the package and ``gpucorcon --help`` are quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import batched, datasets, eem
    from .axes import Axis
    from .errors import BackendError, GpucorconError, InputError, TooLargeError
    from .files import load
    from .labels import LabeledTensor
    from .models.calls import corcondia, parafac, parafac2
    from .models.model import CPModel
    from .preparation.ratios import log_ratio
    from .preparation.scaling import center, scale
    from .ranks.call import select_rank, split_half
    from .ranks.halves import SplitHalf
    from .ranks.many import Selections, select_ranks
    from .ranks.pairing import congruence
    from .ranks.result import RankSelection
    from .studies.call import study
    from .studies.compress import Compressed, compress
    from .studies.result import Study
    from .tucker_models.calls import hosvd, tucker
    from .tucker_models.model import TuckerModel
    from .unfolding import fold, mode_product, unfold

__version__ = "0.3.0"

_HOMES = {
    "axes": "Axis",
    "models.calls": "corcondia parafac parafac2",
    "models.model": "CPModel",
    "errors": "BackendError GpucorconError InputError TooLargeError",
    "labels": "LabeledTensor",
    "preparation": "load",
    "preparation.ratios": "log_ratio",
    "preparation.scaling": "center scale",
    "unfolding": "fold mode_product unfold",
    "ranks.call": "select_rank split_half",
    "ranks.halves": "SplitHalf",
    "ranks.many": "Selections select_ranks",
    "ranks.pairing": "congruence",
    "ranks.result": "RankSelection",
    "studies.call": "study",
    "studies.compress": "Compressed compress",
    "studies.result": "Study",
    "tucker_models.calls": "hosvd tucker",
    "tucker_models.model": "TuckerModel",
}

__all__ = [
    "Axis",
    "BackendError",
    "CPModel",
    "Compressed",
    "GpucorconError",
    "InputError",
    "LabeledTensor",
    "RankSelection",
    "Selections",
    "SplitHalf",
    "Study",
    "TooLargeError",
    "TuckerModel",
    "batched",
    "center",
    "compress",
    "congruence",
    "corcondia",
    "datasets",
    "eem",
    "fold",
    "hosvd",
    "load",
    "log_ratio",
    "mode_product",
    "parafac",
    "parafac2",
    "scale",
    "select_rank",
    "select_ranks",
    "split_half",
    "study",
    "tucker",
    "unfold",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'gpucorcon' has no attribute {name!r}")
    home = next((module for module, names in _HOMES.items() if name in names.split()), None)
    module = importlib.import_module(f".{home or name}", __name__)
    globals()[name] = getattr(module, name) if home else module
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
