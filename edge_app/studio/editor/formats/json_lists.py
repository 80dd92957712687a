"""A JSON object whose top-level lists can be changed entry by entry, leaving the other text be."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from edge_app.errors import FishgaugeError
from edge_app.studio.labels.text import at

_START = re.compile(r"\ufeff?\s*\{\s*")
_COLON = re.compile(r"\s*:\s*")
_OPEN = re.compile(r"\[\s*")
_NEXT = re.compile(r"\s*,\s*(?=[^]}\s])|(?=\s*[]}])")
_CLOSE = re.compile(r"\s*]")
_END = re.compile(r"\s*}\s*\Z")
_SKIMMER = json.JSONDecoder(parse_float=str)
"""Fractions are most of a label file, and skimming needs none of them."""

Digest = Callable[[Any], Any]
"""Keeps what is needed of an entry, whose fractions come as text."""


@dataclass
class Entries:
    texts: list[str] = field(default_factory=list)
    """An empty one has been removed, so the places of the others hold."""
    separator: str = ",\n"


class JsonLists:
    def __init__(self, text: str, path: Path, digests: Mapping[str, Digest]) -> None:
        self.lists: dict[str, Entries] = {}
        self.skimmed: dict[str, list[Any]] = {}
        """The digest of each list's entries."""
        self._pieces: list[str | Entries] = []
        self._text, self._at = text, 0
        try:
            self._walk(digests)
        except json.JSONDecodeError as error:
            raise FishgaugeError(
                f"{at(path, error.lineno)}: not valid JSON at column {error.colno}: {error.msg}"
            ) from None
        except (msgspec.ValidationError, UnicodeError) as error:
            line = text.count("\n", 0, self._at) + 1
            raise FishgaugeError(f"{at(path, line)}: {error}") from None
        except (RecursionError, ValueError):
            raise FishgaugeError(f"{path}: nested too deeply, or a number is too long") from None
        self._text = ""

    def add_list(self, key: str) -> None:
        self.lists[key] = Entries()
        self._pieces[-1:-1] = [f',\n"{key}": [', self.lists[key], "]"]

    def joined(self) -> str:
        return "".join(
            piece if isinstance(piece, str) else piece.separator.join(filter(None, piece.texts))
            for piece in self._pieces
        )

    def _walk(self, digests: Mapping[str, Digest]) -> None:
        kept_to = 0
        self._skip(_START, "'{'")
        while not _END.match(self._text, self._at):
            key = str(self._value())
            self._skip(_COLON, "':'")
            if key in self.lists:
                raise json.JSONDecodeError(f"`{key}` appears twice", self._text, self._at)
            if key in digests:
                self._skip(_OPEN, "a list")
                self._pieces.append(self._text[kept_to : self._at])
                self._pieces.append(self._entries(key, digests[key]))
                kept_to = self._at
                self._skip(_CLOSE, "']'")
            else:
                self._value()
            self._skip(_NEXT, "','")
        self._pieces += [self._text[kept_to : self._at], self._text[self._at :]]

    def _entries(self, key: str, digest: Digest) -> Entries:
        entries, values = self.lists.setdefault(key, Entries()), self.skimmed.setdefault(key, [])
        has_more = not _CLOSE.match(self._text, self._at)
        while has_more:
            start = self._at
            values.append(digest(self._value()))
            entries.texts.append(self._text[start : self._at])
            separator = self._skip(_NEXT, "','")
            entries.separator, has_more = separator or entries.separator, bool(separator)
        return entries

    def _value(self) -> Any:
        value, self._at = _SKIMMER.raw_decode(self._text, self._at)
        return value

    def _skip(self, pattern: re.Pattern[str], expected: str) -> str:
        if not (match := pattern.match(self._text, self._at)):
            raise json.JSONDecodeError(f"Expecting {expected}", self._text, self._at)
        self._at = match.end()
        return match[0]
