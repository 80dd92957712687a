"""Threads that each take one fish of a frame, for the networks that look at a fish at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Crew:
    def __init__(self, threads: int = 1) -> None:
        """A crew of one is the caller's own thread."""
        self._pool = ThreadPoolExecutor(threads, "fish") if threads > 1 else None

    def map(self, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        """In order. The work on one item must change nothing that another's reads."""
        return list(self._pool.map(work, items) if self._pool and items[1:] else map(work, items))
