"""A frame, from any source."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from edge_app.arrays import Image, Pixels
from edge_app.geometry import Box
from edge_app.io.planes import Planes

_View = TypeVar("_View", bound=Image | Planes | None)


class _Deferred(Generic[_View]):
    """A field that also takes a function, and calls it when first read: most frames never are."""

    def __init__(self, *default: _View) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, frame: "Frame", view: _View | Callable[[], _View]) -> None:
        vars(frame)[self._name] = view

    def __get__(self, frame: "Frame | None", owner: type) -> _View:
        if frame is None:  # the dataclass asks for the default
            if not self._default:
                raise AttributeError(self._name)
            return self._default[0]
        held = vars(frame)[self._name]
        view: _View = held() if callable(held) else held
        vars(frame)[self._name] = view
        return view


@dataclass(frozen=True, eq=False)
class Frame:
    index: int
    """From 0. A live source that sheds frames leaves gaps."""
    time_s: float
    """Since the source's first frame, and always rising."""
    image: _Deferred[Image] = _Deferred()
    """Of a stereo pair, the left view. All coordinates are its pixels."""
    right: _Deferred[Image | None] = _Deferred(None)
    right_lag_s: float = 0.0
    """How much later the right view was taken."""
    is_unpaired: bool = False
    """From a stereo source whose right camera has no frame for this time."""
    known_size_px: tuple[int, int] | None = None
    """The size of a deferred `image`."""
    planes: _Deferred[Planes | None] = _Deferred(None)
    """The same picture as `image`, but for rounding."""

    @staticmethod
    def of_planes(index: int, time_s: float, planes: Planes) -> "Frame":
        size_px = planes.shape[1], planes.shape[0]
        return Frame(index, time_s, lambda: planes[:, :], known_size_px=size_px, planes=planes)

    @property
    def pixels(self) -> Pixels:
        """Cheaper than `image` for those who read only parts of it."""
        return self.planes or self.image

    @property
    def is_stereo(self) -> bool:
        return vars(self)["right"] is not None or self.is_unpaired

    @property
    def size_px(self) -> tuple[int, int]:
        if self.known_size_px and callable(vars(self)["image"]):
            return self.known_size_px
        return self.image.shape[1], self.image.shape[0]

    @property
    def box(self) -> Box:
        return Box(0, 0, *self.size_px)

    def moved(self, by_frames: int, by_s: float) -> "Frame":
        """Unlike `dataclasses.replace`, this leaves its views deferred."""
        moved = copy.copy(self)
        vars(moved).update(index=self.index + by_frames, time_s=self.time_s + by_s)
        return moved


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
