"""Reading and writing labels in any supported format."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_app.align.scheme import Scheme
from edge_app.capture.stills import list_files, list_stills
from edge_app.errors import FishgaugeError
from edge_app.studio.dataset.store import Dataset
from edge_app.studio.labels import coco, dlib_xml, norfisk, pts, scheme_file, tps, voc, yolo
from edge_app.studio.labels.model import LabelSet
from edge_app.studio.labels.saving import check_for_writing

FORMATS = ("coco", "dlib", "tps", "pts", "yolo", "voc")
EDITOR_FILE = "landmarks.json"
"""What `annotate` writes into a folder of plain pictures."""

_log = logging.getLogger(__name__)
_MODULES = {
    "coco": coco,
    "dlib": dlib_xml,
    "tps": tps,
    "pts": pts,
    "yolo": yolo,
    "voc": voc,
    "norfisk": norfisk,
}
_FOLDER_FORMATS = ("pts", "yolo", "voc")
_FORMATS_WITHOUT_NAMES = ("tps", "pts")
_FORMAT_BY_SUFFIX = {
    ".json": "coco",
    ".xml": "dlib",
    ".tps": "tps",
    ".pts": "pts",
    ".yaml": "yolo",
    ".yml": "yolo",
}


def read_labels(path: Path) -> LabelSet:
    """The format comes from the suffix, or from what a folder holds."""
    with _system_errors(path):
        labels = _read(path)
    if not labels.images:
        raise FishgaugeError(f"{path}: the labels name no images")
    return labels


def write_labels(labels: LabelSet, path: Path, format: str, *, replace: bool = False) -> None:
    """Write a file, or for `pts`, `yolo` and `voc` a folder with copies of the pictures.

    An existing file is replaced only with `replace`; a folder that holds anything never is.
    """
    if format not in FORMATS:
        raise FishgaugeError(f"{format!r} is not a label format; choose {', '.join(FORMATS)}")
    with _system_errors(path):
        _check_target(path, format, replace)
        checked = check_for_writing(labels, path)
        _MODULES[format].write(checked, path)
    if format == "voc" and checked.point_count:
        _log.warning("%s: voc has no points, so only the boxes are kept", path)
    if labels.point_names and format in _FORMATS_WITHOUT_NAMES:
        _log.warning("%s: %s has no point names, so only the points' order is kept", path, format)


def read_scheme(path: Path) -> Scheme:
    with _system_errors(path):
        return scheme_file.read(path)


def _read(path: Path) -> LabelSet:
    if (dataset := Dataset(path)).extracted_folder.is_dir() and dataset.videos():
        return dataset.labels()
    if (path / EDITOR_FILE).is_file():
        path /= EDITOR_FILE
    labels: LabelSet = _MODULES[_format_of(path)].read(path)
    return labels


def _format_of(path: Path) -> str:
    if not path.exists():
        raise FishgaugeError(f"{path}: no such file or folder")
    if path.is_dir():
        if format := _format_of_folder(path):
            return format
    elif path.suffix.lower() == ".xml" and path.is_file() and voc.is_voc(path):
        return "voc"
    elif path.suffix.lower() in _FORMAT_BY_SUFFIX:
        return _FORMAT_BY_SUFFIX[path.suffix.lower()]
    raise FishgaugeError(
        f"{path}: not labels; give a file that ends in {', '.join(_FORMAT_BY_SUFFIX)}, "
        "or a .pts, YOLO, VOC or NorFisk folder"
    )


def _format_of_folder(folder: Path) -> str | None:
    if pts.list_pts(folder):
        return "pts"
    has_labels = (folder / "labels").is_dir()
    if yolo.settings_files(folder) or (has_labels and list_files(folder / "labels", {".txt"})):
        return "yolo"
    if any(map(voc.is_voc, list_files(folder, {".xml"}))):
        return "voc"
    if norfisk.annotation_files(folder):
        return "norfisk"
    if has_labels or any(picture.with_suffix(".txt").is_file() for picture in list_stills(folder)):
        return "yolo"
    return None


def _check_target(path: Path, format: str, replace: bool) -> None:
    named_format = _FORMAT_BY_SUFFIX.get(path.suffix.lower())
    if format in _FOLDER_FORMATS:
        if named_format or (path.exists() and (not path.is_dir() or any(path.iterdir()))):
            raise FishgaugeError(f"{path}: {format} labels need a new or empty folder")
    elif named_format != format or path.is_dir():
        suffix = next(suffix for suffix, name in _FORMAT_BY_SUFFIX.items() if name == format)
        raise FishgaugeError(f"{path}: {format} labels need a file name that ends in {suffix}")
    elif path.exists() and not replace:
        raise FishgaugeError(f"{path}: the file exists; remove it or choose another name")


@contextmanager
def _system_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
        raise FishgaugeError(f"{path}: {cause or error}") from error
