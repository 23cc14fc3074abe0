"""How many PARAFAC components does my tensor have?

Names are imported on first use, so that importing the package and ``gpucorcon --help`` are quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import batched, datasets
    from .api.decompositions import compress, corcondia, hosvd, parafac, tucker
    from .api.products import fold, mode_product, unfold
    from .api.workflows import select_rank, study
    from .errors import BackendError, GpucorconError, InputError, TooLargeError
    from .files import load
    from .labels import LabeledTensor
    from .models.results import Compressed, CPModel, TuckerModel
    from .results import RankSelection, Study

__version__ = "0.1.0"

_HOMES = {
    "api.decompositions": "compress corcondia hosvd parafac tucker",
    "api.products": "fold mode_product unfold",
    "api.workflows": "select_rank study",
    "errors": "BackendError GpucorconError InputError TooLargeError",
    "files": "load",
    "labels": "LabeledTensor",
    "models.results": "Compressed CPModel TuckerModel",
    "results": "RankSelection Study",
}

__all__ = [
    "BackendError",
    "CPModel",
    "Compressed",
    "GpucorconError",
    "InputError",
    "LabeledTensor",
    "RankSelection",
    "Study",
    "TooLargeError",
    "TuckerModel",
    "batched",
    "compress",
    "corcondia",
    "datasets",
    "fold",
    "hosvd",
    "load",
    "mode_product",
    "parafac",
    "select_rank",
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
