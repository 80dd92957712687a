"""COCO JSON, with keypoints or with boxes alone."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from edge_app.arrays import Points
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.studio.labels.checks import FishChecker, check_stated_size
from edge_app.studio.labels.json_entries import read_entries
from edge_app.studio.labels.marks import Marks, parse_maker
from edge_app.studio.labels.model import ANY_FISH, LabelledFish, LabelledImage, LabelSet
from edge_app.studio.labels.pictures import PictureFinder, Size, picture_size, relative_reference
from edge_app.studio.labels.saving import CheckedLabels, save_text
from edge_app.studio.labels.text import DECIMALS, quoted

_log = logging.getLogger(__name__)
_Entry = TypeVar("_Entry")
_Entries = list[tuple[str, dict[str, Any]]]
_VISIBLE = 2


class ImageEntry(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str | None = None
    bbox: list[float] | None = None
    keypoints: list[float | None] | None = None
    iscrowd: bool | float | None = None
    score: Any = None
    made_by: str | None = None
    keypoints_made_by: list[str] | None = None


class Category(msgspec.Struct):
    id: int | str | None = None
    name: Any = None
    keypoints: list[str | int] | None = None


def read(path: Path) -> LabelSet:
    lists = read_entries(path)
    for key in ("images", "annotations"):
        if key not in lists:
            raise FishgaugeError(f"{path}: not a COCO file: it needs a list of objects, `{key}`")
    pictures = _find_pictures(lists["images"], path)
    annotations = list(typed(lists["annotations"], Annotation, "annotation"))
    used = {str(annotation.category_id) for _, annotation in annotations if annotation.keypoints}
    categories = list(typed(lists.get("categories", []), Category, "category"))
    class_names = {str(entry.id): str(entry.name or ANY_FISH) for _, entry in categories}
    names, names_origin = _point_names(categories, used)
    checker = FishChecker(len(names), f"the category at {names_origin}")
    fish: dict[str, list[LabelledFish]] = {image_id: [] for image_id in pictures}
    for origin, annotation in annotations:
        image_id = str(annotation.image_id)
        if image_id not in pictures:
            raise FishgaugeError(f"{origin}: no image has the id {quoted(image_id)}")
        if not annotation.iscrowd:
            _, size, _ = pictures[image_id]
            marks = read_marks(annotation, class_names, origin)
            box, points = box_and_points(annotation, origin)
            fish[image_id] += checker.checked(box, points, size, origin, marks=marks)
    if crowds := sum(bool(annotation.iscrowd) for _, annotation in annotations):
        _log.warning("%s: left out %d `iscrowd` regions, which are not single fish", path, crowds)
    images = (
        LabelledImage(picture, tuple(fish[image_id]), origin)
        for image_id, (picture, _, origin) in pictures.items()
    )
    return LabelSet(tuple(images), () if names == numbered(len(names)) else names)


def write(labels: CheckedLabels, path: Path) -> None:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    category_ids = {name: number + 1 for name, number in labels.class_numbers.items()}
    for image_id, image in enumerate(labels.images, 1):
        width_px, height_px = image.size
        name = relative_reference(image.path, path)
        images.append({"id": image_id, "file_name": name, "width": width_px, "height": height_px})
        for fish in image.fish:
            ids = {"id": len(annotations) + 1, "image_id": image_id}
            ids["category_id"] = category_ids[fish.class_name]
            annotations.append(ids | _annotation_fields(fish, labels.point_count))
    point_names = labels.point_names or numbered(labels.point_count)
    shape = {"keypoints": point_names, "skeleton": ()} if point_names else {}
    categories = [{"id": number, "name": name, **shape} for name, number in category_ids.items()]
    lists = {"images": images, "annotations": annotations, "categories": categories}
    # One entry a line, so that a line number in a later error is of some use.
    sections = (
        f'"{key}": [\n' + ",\n".join(map(json.dumps, entries)) + "\n]"
        for key, entries in lists.items()
    )
    save_text("{\n" + ",\n".join(sections) + "\n}\n", path)


def typed(entries: _Entries, kind: type[_Entry], noun: str) -> Iterator[tuple[str, _Entry]]:
    for origin, entry in entries:
        if isinstance(entry_id := entry.get("id"), int | str):
            origin += f" ({noun} {quoted(entry_id) if isinstance(entry_id, str) else entry_id})"
        try:
            yield origin, msgspec.convert(entry, kind, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise FishgaugeError(f"{origin}: {error}") from None


def picture_folders(path: Path) -> list[Path]:
    """Where to look for a picture that is not beside the file."""
    # As in annotations/person_keypoints_train2017.json beside train2017/ or images/train2017/.
    splits = ("", path.stem, path.stem.rpartition("_")[2])
    return [
        root / images / split
        for root in (path.parent, path.parent.resolve().parent)
        for images in ("", "images")
        for split in splits
    ]


def _find_pictures(entries: _Entries, path: Path) -> dict[str, tuple[Path, Size, str]]:
    finder, other_folders = PictureFinder(), picture_folders(path)
    pictures = {}
    for origin, image in typed(entries, ImageEntry, "image"):
        if str(image.id) in pictures:
            raise FishgaugeError(f"{origin}: an earlier image has the same id")
        picture = finder.find(image.file_name, path.parent, origin, other_folders)
        size = picture_size(picture, origin)
        check_stated_size((image.width, image.height), size, origin)
        pictures[str(image.id)] = picture, size, origin
    return pictures


def _point_names(
    categories: list[tuple[str, Category]], used_ids: set[str]
) -> tuple[tuple[str, ...], str]:
    named = [pair for pair in categories if pair[1].keypoints]
    in_use = [pair for pair in named if str(pair[1].id) in used_ids] or named[:1]
    if not in_use:
        return (), ""
    first_origin, first = in_use[0]
    for origin, category in in_use:
        if category.keypoints != first.keypoints:
            raise FishgaugeError(f"{origin}: the keypoints differ from those at {first_origin}")
    return tuple(map(str, first.keypoints or ())), first_origin


def box_and_points(annotation: Annotation, origin: str) -> tuple[Box | None, Points]:
    bbox, values = annotation.bbox, annotation.keypoints or []
    if not bbox and not values:
        raise FishgaugeError(f"{origin}: the annotation has neither `bbox` nor `keypoints`")
    if bbox and len(bbox) != 4:
        raise FishgaugeError(f"{origin}: `bbox` needs x, y, width and height")
    if len(values) % 3:
        raise FishgaugeError(
            f"{origin}: `keypoints` has {len(values)} values, not x, y and visibility per point"
        )
    triples = np.array(values, float).reshape(-1, 3)
    return Box(*bbox) if bbox else None, np.where(triples[:, 2:] > 0, triples[:, :2], np.nan)


def read_marks(annotation: Annotation, class_names: dict[str, str], origin: str) -> Marks:
    unstated = "person" if annotation.score is None else "model"  # Only predictions have scores.
    return Marks(
        class_names.get(str(annotation.category_id), ANY_FISH),
        parse_maker(annotation.made_by or unstated, origin),
        tuple(parse_maker(maker, origin) for maker in annotation.keypoints_made_by or ()),
    )


def _annotation_fields(fish: LabelledFish, point_count: int) -> dict[str, Any]:
    box = [round(value, DECIMALS) for value in fish.extent]
    fields = {"iscrowd": 0, "bbox": box, "area": round(fish.extent.area, DECIMALS)}
    fields["made_by"] = fish.made_by
    if fish.points_made_by:
        fields["keypoints_made_by"] = fish.points_made_by
    if not point_count:
        return fields
    points = np.full((point_count, 2), np.nan) if fish.points is None else fish.points
    triples = [(0, 0, 0) if np.isnan(x) else (x, y, _VISIBLE) for x, y in points.tolist()]
    return fields | {
        "keypoints": [value for triple in triples for value in triple],
        "num_keypoints": int(np.isfinite(points[:, 0]).sum()),
    }


def numbered(count: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(1, count + 1))
