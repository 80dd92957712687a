"""Names for the arrays that pass between stages."""

from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Image: TypeAlias = NDArray[Any]
"""uint8: (height, width, 3) in BGR order, or (height, width) grey."""
Points: TypeAlias = NDArray[Any]
"""Floats, (..., count, 2): x to the right and y down, pixel centres on whole numbers."""


class Pixels(Protocol):
    """A BGR `Image`, or a picture that gives windows of one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, window: tuple[slice, slice], /) -> Image: ...
