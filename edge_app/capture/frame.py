"""A frame, from any source."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from edge_app.arrays import Image


@dataclass(frozen=True, eq=False)
class Frame:
    index: int
    """From 0. A live source that sheds frames leaves gaps."""
    time_s: float
    """Since the source's first frame, and always rising."""
    image: Image
    """Of a stereo pair, the left view. All coordinates are its pixels."""
    right: Image | None = None
    right_lag_s: float = 0.0
    """How much later the right view was taken."""
    is_unpaired: bool = False
    """From a stereo source whose right camera has no frame for this time."""

    @property
    def is_stereo(self) -> bool:
        return self.right is not None or self.is_unpaired

    @property
    def size_px(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]


class Footage(Protocol):
    """A recorded source."""

    @property
    def name(self) -> str: ...

    @property
    def fps(self) -> float | None:
        """None for an independent picture."""

    @property
    def frame_count(self) -> int | None: ...

    def frames(self) -> Iterator[Frame]:
        """Raises FishgaugeError after the last frame that a damaged source gives."""
