"""Still pictures, and folders of them."""

import os
import re
from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np

from edge_app.arrays import Array, Image
from edge_app.errors import FishgaugeError

STILL_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
)
_AUDIT_MARKER = ".fishgauge-audit"
_NUMBER = re.compile(r"\d+")
# How a JPEG and a PNG start, begin their pixels and end.
_MARKERS = ((b"\xff\xd8", b"\xff\xda", b"\xff\xd9"), (b"\x89PNG", b"IDAT", b"IEND"))


def list_names(folder: Path, suffixes: Collection[str]) -> list[str]:
    """Relative paths of the files at any depth, hidden ones apart, with frame2 before frame10."""
    endings, found = tuple(suffixes), []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        if _AUDIT_MARKER in files and parent != str(folder):  # our own pictures of earlier fish
            folders.clear()
            continue
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        found += [
            prefix + name for name in files if name.lower().endswith(endings) and name[0] != "."
        ]
    return sorted(found, key=_natural_order)


def list_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    return [folder / name for name in list_names(folder, suffixes)]


def list_stills(folder: Path) -> list[Path]:
    return list_files(folder, STILL_SUFFIXES)


def read_still(path: Path) -> Image:
    """8-bit BGR, turned upright by its EXIF tag."""
    image = _decode(path, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if image.dtype == np.uint8:
        return image
    # Cameras store 10, 12 or 14 bits in 16, so the range in use is the only guide.
    image = np.nan_to_num(image).clip(min=0)
    return cv2.convertScaleAbs(image, alpha=255 / (float(image.max()) or 1.0))


def read_alpha(path: Path) -> Image | None:
    """The picture's 8-bit transparency, if it has any."""
    image = _decode(path, cv2.IMREAD_UNCHANGED)
    has_alpha = image.ndim == 3 and image.shape[2] == 4 and image.dtype == np.uint8
    return image[..., 3] if has_alpha and image[..., 3].min() < 255 else None


def _decode(path: Path, flags: int) -> Array:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise FishgaugeError(f"{path}: {error.strerror}") from error
    if not data:
        raise FishgaugeError(f"{path}: the file is empty")
    # Some OpenCV versions fill the missing part of a picture with grey and say nothing.
    for start, body, end in _MARKERS:
        if data.startswith(start) and data.rfind(end) <= data.find(body):
            raise FishgaugeError(f"{path}: the picture is truncated")
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error as error:
        raise FishgaugeError(f"{path}: the picture is too large or malformed") from error
    if image is None:
        raise FishgaugeError(f"{path}: not a picture, or a damaged or truncated one")
    return image


def _natural_order(name: str) -> tuple[str, str]:
    """Numbers and then folders sort before any letter or sign."""
    padded = _NUMBER.sub(lambda run: "\1" + run[0].zfill(20), name.casefold())
    return padded.replace("/", "\0"), name
