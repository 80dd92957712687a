"""dlib's image data set XML, as imglab writes it."""

import logging
import re
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from edge_app.arrays import Points
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.studio.labels.checks import FishChecker, check_point_limit, check_stated_size
from edge_app.studio.labels.marks import Marks, parse_maker
from edge_app.studio.labels.model import ANY_FISH, LabelledFish, LabelledImage, LabelSet
from edge_app.studio.labels.pictures import PictureFinder, picture_size, relative_reference
from edge_app.studio.labels.saving import CheckedLabels, save_text
from edge_app.studio.labels.text import format_numbers, parse_number, parse_numbers, quoted
from edge_app.studio.labels.xml_elements import Element, read_root

_log = logging.getLogger(__name__)
BOX_KEYS, PART_KEYS = ("left", "top", "width", "height"), ("x", "y")
_NUMBERED_NAME = re.compile(r"\d+_(.*)", re.DOTALL)
_MAX_NUMBER_DIGITS = 20


def read(path: Path) -> LabelSet:
    root = read_root(path)
    if root.tag != "dataset":
        raise FishgaugeError(f"{root.origin}: not dlib XML, whose outer element is <dataset>")
    names = all_part_names(root)
    order = {name: index for index, name in enumerate(names)}
    finder, checker = PictureFinder(), FishChecker()
    images, ignored = [], 0
    for image in root.descendants("image"):
        # dlib's tools write paths from the working folder, which is often the one above.
        picture = finder.find(
            image.required("file"), path.parent, image.origin, [path.parent.resolve().parent]
        )
        size = picture_size(picture, image.origin)
        stated = [image.attributes.get(key, "0") for key in ("width", "height")]
        check_stated_size([parse_number(text, image.origin) for text in stated], size, image.origin)
        fish = []
        for box in image.descendants("box"):
            if box.attributes.get("ignore", "").lower() in ("1", "true"):
                ignored += 1
                continue
            points, origins = read_parts(box, order)
            fish += checker.checked(
                Box(*read_values(box, BOX_KEYS)), points, size, box.origin, origins, read_marks(box)
            )
        images.append(LabelledImage(picture, tuple(fish), image.origin))
    if ignored:
        _log.warning("%s: left out %d boxes marked `ignore`", path, ignored)
    return LabelSet(tuple(images), point_names(names))


def write(labels: CheckedLabels, path: Path) -> None:
    # dlib orders parts by name, as text, so each name starts with its zero-padded position.
    digits = max(2, len(str(labels.point_count - 1)))
    endings = [f"_{name}" for name in labels.point_names] or [""] * labels.point_count
    names = [quoteattr(f"{index:0{digits}}{ending}") for index, ending in enumerate(endings)]
    lines = ["<?xml version='1.0' encoding='UTF-8'?>", "<dataset>", "<name>fish</name>"]
    # dlib skips this list. It keeps the place of a point that every fish lacks.
    lines += ["<landmarks>", *(f"  <landmark name={name}/>" for name in names), "</landmarks>"]
    lines.append("<images>")
    for image in labels.images:
        reference = quoteattr(relative_reference(image.path, path))
        lines.append(f'  <image file={reference} width="{image.size[0]}" height="{image.size[1]}">')
        for fish in image.fish:
            lines += _box_lines(fish, names)
        lines.append("  </image>")
    save_text("\n".join([*lines, "</images>", "</dataset>", ""]), path)


def part_name(part: Element) -> str:
    name = part.required("name").strip()
    return name.lstrip("0") or "0" if name.isdecimal() else name


def all_part_names(root: Element) -> list[str]:
    """Every name in the file, with 2 before 10."""
    declared = {part_name(landmark) for landmark in root.descendants("landmark")}
    names = set(declared)
    for part in root.descendants("part"):
        names.add(name := part_name(part))
        if declared and name not in declared:
            raise FishgaugeError(
                f"{part.origin}: the part {quoted(name)} is not among the file's "
                f"{len(declared)} <landmarks>"
            )
        check_point_limit(len(names), part.origin)
    check_point_limit(len(names), root.origin)
    return sorted(
        names,
        key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(_MAX_NUMBER_DIGITS), name), name),
    )


def point_names(part_names: list[str]) -> tuple[str, ...]:
    if all(name.isdecimal() for name in part_names):
        return ()
    unnumbered = [match[1] for name in part_names if (match := _NUMBERED_NAME.fullmatch(name))]
    return tuple(unnumbered if len(unnumbered) == len(part_names) else part_names)


def read_parts(box: Element, order: dict[str, int]) -> tuple[Points | None, list[str]]:
    parts = box.descendants("part")
    if not parts:
        return None, []
    points, origins = np.full((len(order), 2), np.nan), [""] * len(order)
    for part in parts:
        index = order[part_name(part)]
        if origins[index]:
            raise FishgaugeError(
                f"{part.origin}: the box has the part {quoted(part_name(part))} twice"
            )
        points[index], origins[index] = read_values(part, PART_KEYS), part.origin
    return points, origins


def read_marks(box: Element) -> Marks:
    """A point is made by whoever made the box, unless `parts_made_by` lists them all."""
    makers = box.attributes.get("parts_made_by", "").split()
    return Marks(
        box.text_of("label"),
        parse_maker(box.attributes.get("made_by", ""), box.origin),
        tuple(parse_maker(maker, box.origin) for maker in makers),
    )


def read_values(element: Element, keys: tuple[str, ...]) -> list[float]:
    """The `exact` values count only while nobody has edited the whole numbers beside them."""
    values = [parse_number(element.required(key), element.origin) for key in keys]
    if "exact" not in element.attributes:
        return values
    exact = parse_numbers(element.attributes["exact"], element.origin)
    return exact if np.rint(exact).tolist() == values else values


def _box_lines(fish: LabelledFish, names: list[str]) -> list[str]:
    points = [] if fish.points is None else fish.points.tolist()
    parts = [
        f"      <part name={name} {_attributes(PART_KEYS, point)}/>"
        for name, point in zip(names, points, strict=False)
        if not np.isnan(point[0])
    ]
    attributes = f'{_attributes(BOX_KEYS, list(fish.extent))} made_by="{fish.made_by}"'
    if fish.points_made_by:
        attributes += f' parts_made_by="{" ".join(fish.points_made_by)}"'
    if fish.class_name != ANY_FISH:
        parts.insert(0, f"      <label>{escape(fish.class_name)}</label>")
    return [f"    <box {attributes}>", *parts, "    </box>"]


def _attributes(keys: tuple[str, ...], values: list[float]) -> str:
    return " ".join(f'{key}="{text}"' for key, text in number_attributes(keys, values).items())


def number_attributes(keys: tuple[str, ...], values: list[float]) -> dict[str, str]:
    """dlib refuses fractions but skips attributes that it does not know."""
    exact = format_numbers(values)
    whole = [round(float(value)) for value in exact.split()]
    attributes = dict(zip(keys, map(str, whole), strict=True))
    return attributes if whole == values else attributes | {"exact": exact}
