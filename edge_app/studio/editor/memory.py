"""A hidden SQLite file beside the labels, for what they cannot hold. It is also the save lock."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from edge_app.errors import FishgaugeError

FORMAT_VERSION = 1
_LOCK_WAIT_S = 20
_TABLES = f"""
CREATE TABLE IF NOT EXISTS finished (name TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS ranked (name TEXT PRIMARY KEY, stamp TEXT, state TEXT, doubt REAL);
PRAGMA user_version = {FORMAT_VERSION};
"""

Ranked = tuple[str, str, str, float]


class Memory:
    """Not thread-safe."""

    def __init__(self, labels: Path) -> None:
        is_folder = labels.is_dir()
        if not os.access(folder := labels if is_folder else labels.parent, os.W_OK):
            raise FishgaugeError(f"{folder}: labels cannot be saved, since the folder is read-only")
        self._path = (
            labels / ".editor.sqlite"
            if is_folder
            else labels.with_name(f".{labels.name}.editor.sqlite")
        )
        with self._errors():
            self._database = sqlite3.connect(
                self._path, _LOCK_WAIT_S, isolation_level=None, check_same_thread=False
            )
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise FishgaugeError(
                    f"{self._path}: it is from a later fishgauge; upgrade this one"
                )
            if not version:
                self._database.executescript(_TABLES)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes from saving, and takes back what a failed save recorded."""
        with self._errors(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def is_finished(self, name: str) -> bool:
        """Whether a person left the picture without fish, or a fish without points, on purpose."""
        with self._errors():
            return bool(
                self._database.execute("SELECT 1 FROM finished WHERE name = ?", [name]).fetchall()
            )

    def set_finished(self, name: str, is_finished: bool) -> None:
        self._database.execute("DELETE FROM finished WHERE name = ?", [name])
        if is_finished:
            self._database.execute("INSERT INTO finished VALUES (?)", [name])

    def ranking(self, name: str, stamp: str) -> tuple[str, float] | None:
        """The state and doubt that an earlier run found for the same picture, labels and models."""
        query = "SELECT state, doubt FROM ranked WHERE name = ? AND stamp = ?"
        with self._errors():
            return next(iter(self._database.execute(query, [name, stamp]).fetchall()), None)

    def keep_rankings(self, rows: Sequence[Ranked]) -> None:
        with self.locked():
            self._database.executemany("INSERT OR REPLACE INTO ranked VALUES (?, ?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise FishgaugeError(f"{self._path}: {error}") from None
