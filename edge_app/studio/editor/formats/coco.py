"""COCO JSON. Masks, visibility flags, crowds and fields of other tools are kept."""

import json
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec

from edge_app.errors import FishgaugeError
from edge_app.studio.editor.fish import Fish
from edge_app.studio.editor.formats.base import LabelFile
from edge_app.studio.editor.formats.json_lists import Digest, JsonLists
from edge_app.studio.labels import coco
from edge_app.studio.labels.model import ANY_FISH
from edge_app.studio.labels.pictures import Size
from edge_app.studio.labels.text import quoted

_EMPTY = '{\n"images": [\n],\n"annotations": [\n],\n"categories": [\n]\n}\n'
_VISIBLE = 2


class _Link(msgspec.Struct, gc=False):
    """As much of an annotation as opening the file needs."""

    image_id: int | str
    id: int | str | None = None
    category_id: int | str | None = None
    keypoints: Any = None
    """Only the number of values is kept."""


def _link(entry: Any) -> _Link:
    link = msgspec.convert(entry, _Link, strict=False)
    link.keypoints = len(link.keypoints) if isinstance(link.keypoints, list) else 0
    return link


_DIGESTS: dict[str, Digest] = {
    "images": lambda entry: msgspec.convert(entry, coco.ImageEntry, strict=False),
    "annotations": _link,
    "categories": lambda entry: msgspec.convert(entry, coco.Category, strict=False),
}


class CocoFile(LabelFile):
    _categories: list[coco.Category]

    def __init__(self, path: Path) -> None:
        super().__init__(path, coco.picture_folders(path))

    def names(self) -> list[str]:
        return list(self._images)

    def stated_size(self, name: str) -> Sequence[float | None]:
        sizes = ((image.width, image.height) for _, image in self._images.get(name, ()))
        return next(sizes, (None, None))

    def _split(self, text: str) -> None:
        self._document = JsonLists(text or _EMPTY, self.path, _DIGESTS)
        skimmed, self._document.skimmed = self._document.skimmed, {}
        if not {"images", "annotations"} <= skimmed.keys():
            raise FishgaugeError(f"{self.path}: not COCO: it needs `images` and `annotations`")
        images, links = skimmed["images"], skimmed["annotations"]
        self._categories = skimmed.get("categories", [])
        self._images: dict[str, list[tuple[int, coco.ImageEntry]]] = {}
        for place, image in enumerate(images):
            self._images.setdefault(image.file_name, []).append((place, image))
        self._places: dict[str, list[int]] = {str(image.id): [] for image in images}
        if len(self._places) < len(images):
            raise FishgaugeError(f"{self.path}: two images have the same id")
        for place, link in enumerate(links):
            self._places.setdefault(str(link.image_id), []).append(place)
        self._ids = [str(link.id) for link in links]
        shaped = next((link for link in links if link.keypoints), None)
        named = [category for category in self._categories if category.keypoints]
        in_use = [each for each in named if shaped and str(each.id) == str(shaped.category_id)]
        self._usual = next(iter(in_use or named or self._categories), None)
        names = tuple(map(str, (self._usual and self._usual.keypoints) or ()))
        self.point_count = len(names) or (shaped.keypoints // 3 if shaped else 0)
        self.point_names = () if names == coco.numbered(len(names)) else names

    def _joined(self) -> str:
        return self._document.joined()

    def _read(self, name: str, size: Size) -> list[Fish]:
        return list(self._fish_by_place(name).values())

    def _change(
        self, name: str, size: Size, fish: Sequence[Fish], point_names: Sequence[str]
    ) -> None:
        if name not in self._images:
            image = coco.ImageEntry(_unused(list(self._places)), name, *size)
            self._images[name] = [(self._append("images", msgspec.to_builtins(image)), image)]
            self._places[str(image.id)] = []
        texts, places = self._document.lists["annotations"].texts, list(self._fish_by_place(name))
        for place in places:
            self._places[str(json.loads(texts[place])["image_id"])].remove(place)
            texts[place] = self._ids[place] = ""
        for place, one in zip_longest(places[: len(fish)], fish):
            if place is None:
                place = len(texts)
                texts.append("")
                self._ids.append("")
            entry = self._entry(one, name, point_names)
            is_same = one.record and json.dumps(json.loads(one.record)) == json.dumps(entry)
            texts[place] = one.record if is_same else json.dumps(entry)
            self._ids[place] = str(entry.get("id"))
            self._places[str(entry["image_id"])].append(place)

    def _drop(self, name: str) -> None:
        for place, image in self._images.pop(name):
            self._document.lists["images"].texts[place] = ""
            del self._places[str(image.id)]

    def _fish_by_place(self, name: str) -> dict[int, Fish]:
        texts = self._document.lists["annotations"].texts
        images = self._images.get(name, ())
        places = sorted(place for _, image in images for place in self._places[str(image.id)])
        return {place: fish for place in places if (fish := self._parsed(texts[place], name))}

    def _parsed(self, record: str, name: str) -> Fish | None:
        origin = f"{self.path}, {quoted(name)}"
        try:
            annotation = msgspec.convert(json.loads(record), coco.Annotation, strict=False)
        except (msgspec.ValidationError, ValueError, RecursionError) as error:
            raise FishgaugeError(f"{origin}: {error}") from None
        if annotation.iscrowd:
            return None
        class_names = {str(each.id): str(each.name or ANY_FISH) for each in self._categories}
        marks = coco.read_marks(annotation, class_names, origin)
        return Fish.parsed(*coco.box_and_points(annotation, origin), marks, origin, record)

    def _entry(self, fish: Fish, name: str, point_names: Sequence[str]) -> dict[str, Any]:
        old = self._parsed(fish.record, name) if fish.record else None
        image_ids = [image.id for _, image in self._images[name]]
        entry: dict[str, Any] = json.loads(fish.record) if old else {}
        # While a fish was deleted, another may have taken its id.
        if not old or ("id" in entry and str(entry["id"]) in self._ids):
            entry["id"] = _unused(self._ids)
        if str(entry.get("image_id")) not in map(str, image_ids):
            entry["image_id"] = image_ids[0]
        if not old:
            entry |= {"category_id": self._category(fish.class_name).id, "iscrowd": 0}
        if not old or fish.box != old.box:
            entry["bbox"] = list(fish.extent)
            if not entry.get("segmentation"):  # With a mask, the area is the mask's.
                entry["area"] = round(fish.extent.area, 2)
        if not old or fish.points != old.points:
            self._name_points(entry.get("category_id"), point_names)
            entry |= _keypoints(fish, old, entry.get("keypoints") or [], len(point_names))
        if not old or fish.marks != old.marks:
            entry |= {"made_by": fish.made_by, "keypoints_made_by": fish.marks.points_made_by}
            if not fish.marks.points_made_by:
                del entry["keypoints_made_by"]
        return entry

    def _category(self, class_name: str) -> coco.Category:
        for category in self._categories:
            if category.name == class_name and class_name != ANY_FISH:
                return category
        if not self._usual:
            self._usual = coco.Category(1, ANY_FISH)
            self._categories.append(self._usual)
            self._append("categories", {"id": 1, "name": ANY_FISH})
        return next((each for each in self._categories if each.name == ANY_FISH), self._usual)

    def _name_points(self, category_id: object, point_names: Sequence[str]) -> None:
        for place, category in enumerate(self._categories):
            if str(category.id) == str(category_id) and not category.keypoints:
                texts, category.keypoints = self._document.lists["categories"].texts, [*point_names]
                entry = json.loads(texts[place]) | {"keypoints": category.keypoints}
                texts[place] = json.dumps(entry | {"skeleton": entry.get("skeleton", [])})

    def _append(self, key: str, entry: dict[str, Any]) -> int:
        if key not in self._document.lists:
            self._document.add_list(key)
        texts = self._document.lists[key].texts
        texts.append(json.dumps(entry))
        return len(texts) - 1


def _keypoints(fish: Fish, old: Fish | None, stored: list[Any], count: int) -> dict[str, Any]:
    values: list[Any] = stored.copy() if len(stored) == 3 * count else [0] * 3 * count
    for index in fish.moved_since(old, count):
        point, was_there = fish.point(index), old and old.point(index)
        visibility = values[3 * index + 2] if was_there else _VISIBLE  # 1 says it is covered.
        values[3 * index : 3 * index + 3] = (*point, visibility) if point else (0, 0, 0)
    return {"keypoints": values, "num_keypoints": sum(map(bool, fish.points))}


def _unused(ids: list[str]) -> int:
    return 1 + max(map(int, filter(str.isdecimal, ids)), default=0)
