"""Everything that touches the user's tensor, wherever it lives, behind one interface."""

from .source import DenseSource, Source
from .sparse import SparseSource
from .streamed import DaskSource, StreamedSource

__all__ = ["DaskSource", "DenseSource", "Source", "SparseSource", "StreamedSource"]
