"""Which labels a path means, and which pictures go with them."""

from collections.abc import Callable
from pathlib import Path
from unicodedata import normalize

from edge_app.capture.stills import STILL_SUFFIXES, list_names
from edge_app.errors import FishgaugeError
from edge_app.studio.editor.formats.base import LabelFile, Labels, name_from, with_suffix
from edge_app.studio.editor.formats.coco import CocoFile
from edge_app.studio.editor.formats.dlib_xml import DlibFile
from edge_app.studio.editor.formats.pts import PtsFolder
from edge_app.studio.editor.formats.tps import TpsFile
from edge_app.studio.editor.formats.yolo import YoloFolder
from edge_app.studio.labels.files import EDITOR_FILE

_FILE_KINDS: dict[str, Callable[[Path], Labels]] = {
    ".json": CocoFile,
    ".xml": DlibFile,
    ".tps": TpsFile,
}
_YOLO_FILE = "data.yaml"
_YOLO_SUFFIXES = (".yaml", ".yml")
_SIGNS = {
    ".json": b'"annotations"',
    ".xml": b"<dataset",
    ".tps": b"",
    ".yaml": b"train",
    ".yml": b"train",
}
"""What tells labels from the other files with that suffix."""
_SIGN_BYTES = 16 << 20
_LABEL_FOLDER = "annotations"


def open_labels(path: Path) -> tuple[Labels, list[str]]:
    """The labels and their pictures. A folder also brings the pictures that its labels lack."""
    if not path.exists():
        raise FishgaugeError(f"{path}: no such file or folder")
    if (path / _YOLO_FILE).is_file() and not (path / EDITOR_FILE).exists():
        path /= _YOLO_FILE  # It lists its own pictures.
    if not path.is_dir():
        labels = _open_file(path)
        return labels, labels.names()
    listed = list_names(path, {*STILL_SUFFIXES, *_SIGNS, ".pts"})
    labels = _open_folder(path, listed)
    names = labels.names()
    if isinstance(labels, LabelFile):
        prefix = name_from(labels.folder, path / "x").removesuffix("x")
        names += _unlisted([prefix + name for name in with_suffix(listed, STILL_SUFFIXES)], names)
    return labels, names


def folder_served(path: Path) -> Path:
    """The one folder whose pictures the page may show."""
    if path.is_dir():
        return path
    folder = path.parent.resolve()
    return folder.parent if folder.name.lower() == _LABEL_FOLDER else folder


def _open_file(path: Path) -> Labels:
    suffix = path.suffix.lower()
    if suffix in _FILE_KINDS:
        return _FILE_KINDS[suffix](path)
    if suffix in _YOLO_SUFFIXES:
        return YoloFolder(path)
    if suffix == ".pts":
        return PtsFolder(path.parent, list_names(path.parent, {*STILL_SUFFIXES, ".pts"}))
    raise FishgaugeError(f"{path}: give a folder of pictures, a label file or a video")


def _open_folder(folder: Path, listed: list[str]) -> Labels:
    if EDITOR_FILE in listed:
        return CocoFile(folder / EDITOR_FILE)
    if with_suffix(listed, {".pts"}):
        return PtsFolder(folder, listed)
    files = [
        folder / name
        for name in with_suffix(listed, _SIGNS)
        if name.lower().rpartition("/")[0] in ("", _LABEL_FOLDER) and _holds_labels(folder / name)
    ]
    if len(files) > 1:
        raise FishgaugeError(f"{folder}: name the labels to edit, such as {files[0]} or {files[1]}")
    return _open_file(files[0] if files else folder / EDITOR_FILE)


def _holds_labels(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_SIGN_BYTES)
    return len(start) == _SIGN_BYTES or _SIGNS[path.suffix.lower()] in start.lower()


def _unlisted(pictures: list[str], listed: list[str]) -> list[str]:
    """Labels may spell a path in other ways; such a one is known by its file name."""
    exact = set(listed)
    if exact.issuperset(pictures):
        return []
    inexact = set(map(_file_name, exact.difference(pictures)))
    return [name for name in pictures if name not in exact and _file_name(name) not in inexact]


def _file_name(reference: str) -> str:
    return normalize("NFC", reference.replace("\\", "/").rpartition("/")[2]).casefold()
