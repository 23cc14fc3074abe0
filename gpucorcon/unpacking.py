"""What the models have in common."""

from collections.abc import Iterator
from typing import Any


class UnpacksAsPair:
    """Unpacks and indexes as a pair, which is what TensorLy's functions expect."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError

    def __getitem__(self, index: int) -> Any:
        return tuple(self)[index]

    def __len__(self) -> int:
        return 2
