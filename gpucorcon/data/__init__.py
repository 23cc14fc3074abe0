"""Everything that touches the user's tensor, wherever it lives, behind one interface."""

from .base import Source
from .dense import DenseSource
from .sparse import SparseSource
from .streamed import DaskSource, StreamedSource

__all__ = ["DaskSource", "DenseSource", "Source", "SparseSource", "StreamedSource"]
