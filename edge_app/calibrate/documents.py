"""JSON, YAML, XML and NumPy archives as plain mappings, and the numbers in them."""

import json
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from edge_app.arrays import Array
from edge_app.errors import FishgaugeError

MAX_TEXT_MIB = 2
_MAX_ARCHIVE_ENTRIES, _MAX_ARRAY_BYTES = 1000, 4096
_MAX_NUMBERS = 16


def read_document(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise FishgaugeError("not a file" if path.exists() else "no such file")
    if path.suffix.lower() == ".npz":
        return _read_archive(path)
    if path.stat().st_size > MAX_TEXT_MIB << 20:
        raise FishgaugeError(f"larger than the limit of {MAX_TEXT_MIB} MiB for a calibration")
    try:
        document = _parse(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise FishgaugeError("not a calibration in UTF-8 JSON, YAML or XML, nor a .npz") from None
    except RecursionError:
        raise FishgaugeError("nested too deeply to be a calibration") from None
    except (ValueError, ElementTree.ParseError) as error:
        raise FishgaugeError(f"malformed: {' '.join(str(error).split())[:200]}") from None
    if not isinstance(document, dict) or not document:
        raise FishgaugeError("holds no calibration")
    return document


def numbers(value: Any, name: str, *counts: int) -> Array:
    """A number, a list, rows or an OpenCV matrix, flat, with one of the given counts."""
    if isinstance(value, Mapping):
        value = value.get("data")
    if isinstance(value, str):
        value = value.split()
    try:
        rows = value if isinstance(value, list) else [value]
        cells = [cell for row in rows[: _MAX_NUMBERS + 1] for cell in _cells(row)]
        found = np.array([float(cell) for cell in cells])
    except (TypeError, ValueError, OverflowError):
        raise FishgaugeError(f"{name} is missing or does not hold plain numbers") from None
    if len(found) not in counts or not np.isfinite(found).all():
        wanted = " or ".join(map(str, counts))
        raise FishgaugeError(f"{name} must hold {wanted} finite number{'s' * (wanted != '1')}")
    return found


def _cells(row: Any) -> list[Any]:
    return row[: _MAX_NUMBERS + 1] if isinstance(row, list) else [row]


def _parse(text: str) -> Any:
    if text.lstrip().startswith("<"):
        if "<!DOCTYPE" in text:
            raise ValueError("a calibration has no DOCTYPE")
        return _from_xml(ElementTree.fromstring(text.lstrip()))
    if text.lstrip().startswith("{"):
        return json.loads(re.sub(r"(?m)//[^\"\n]*$", "", text))  # OpenCV writes comments
    import yaml  # most runs need not wait for it

    try:
        # OpenCV's first line is not YAML. The base loader builds only text, whatever the tags say.
        document = yaml.load(re.sub(r"(?m)^%YAML.*", "", text), yaml.BaseLoader)
        # NOAA's files hold their YAML as one string.
        return yaml.load(document, yaml.BaseLoader) if isinstance(document, str) else document
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def _from_xml(element: ElementTree.Element) -> Any:
    if len(element):
        return {child.tag: _from_xml(child) for child in element}
    return (element.text or "").strip().strip('"')


def _read_archive(path: Path) -> dict[str, Any]:
    """Pickled and large arrays are left out."""
    document = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist()[:_MAX_ARCHIVE_ENTRIES]:
                if entry.file_size <= _MAX_ARRAY_BYTES:
                    with archive.open(entry) as file:
                        document[Path(entry.filename).stem] = _read_array(file)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise FishgaugeError("not a NumPy archive, or a damaged one") from None
    return document


def _read_array(file: Any) -> Any:
    try:
        array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, MemoryError):
        return None
    return array.item() if array.size == 1 else array.ravel()[: _MAX_NUMBERS + 1].tolist()
