"""Pascal VOC: an XML file of boxes per picture. Its first pixel is 1, and both ends count."""

import re
from pathlib import Path
from xml.sax.saxutils import escape

from edge_app.capture.stills import list_files
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.studio.labels.checks import FishChecker, check_stated_size
from edge_app.studio.labels.marks import Marks, parse_maker
from edge_app.studio.labels.model import LabelledFish, LabelledImage, LabelSet
from edge_app.studio.labels.pictures import PictureFinder, picture_size
from edge_app.studio.labels.saving import CheckedLabels, SizedImage, copy_pictures, staged
from edge_app.studio.labels.text import format_numbers, parse_number, parse_numbers
from edge_app.studio.labels.xml_elements import Element, read_root

_SIDES = ("xmin", "ymin", "xmax", "ymax")
_FIRST_TAG = re.compile(rb"<(\w+)")


def is_voc(path: Path) -> bool:
    with path.open("rb") as file:
        first = _FIRST_TAG.search(file.read(4096))
    return bool(first and first[1].lower() == b"annotation")


def read(path: Path) -> LabelSet:
    finder, checker = PictureFinder(), FishChecker()
    images = []
    for file in list_files(path, {".xml"}) if path.is_dir() else [path]:
        root = read_root(file)
        if root.tag != "annotation":
            continue
        picture = finder.labelled_by(file, root.text_of("filename"), root.origin)
        size = picture_size(picture, root.origin)
        if stated := root.child("size"):
            texts = [stated.text_of(key) or "0" for key in ("width", "height")]
            check_stated_size([parse_number(t, stated.origin) for t in texts], size, stated.origin)
        fish = []
        for entry in (child for child in root.children if child.tag == "object"):
            marks = Marks(
                entry.text_of("name"), parse_maker(entry.text_of("made_by"), entry.origin)
            )
            fish += checker.checked(_read_box(entry), None, size, entry.origin, marks=marks)
        images.append(LabelledImage(picture, tuple(fish), root.origin))
    return LabelSet(tuple(images))


def write(labels: CheckedLabels, path: Path) -> None:
    with staged(path) as draft:
        copies = copy_pictures([image.path for image in labels.images], draft / "JPEGImages")
        (draft / "Annotations").mkdir()
        for copy, image in zip(copies, labels.images, strict=True):
            file = draft / "Annotations" / f"{copy.stem}.xml"
            file.write_text(_document(image, copy.name), encoding="utf-8")
        (lists := draft / "ImageSets" / "Main").mkdir(parents=True)
        stems = "".join(f"{copy.stem}\n" for copy in copies)
        (lists / "trainval.txt").write_text(stems, encoding="utf-8")


def _read_box(entry: Element) -> Box | None:
    sides = entry.child("bndbox")
    if sides is None or not all(map(sides.text_of, _SIDES)):
        raise FishgaugeError(
            f"{entry.origin}: the object needs a <bndbox> with {', '.join(_SIDES)}"
        )
    values = [parse_number(sides.text_of(side), sides.origin) for side in _SIDES]
    # The exact values count only while nobody has edited the whole numbers.
    exact = parse_numbers(sides.attributes.get("exact", "0"), sides.origin)
    xmin, ymin, xmax, ymax = exact if [round(value, 0) for value in exact] == values else values
    return Box(xmin - 1, ymin - 1, xmax - xmin + 1, ymax - ymin + 1) if any(values) else None


def _document(image: SizedImage, name: str) -> str:
    width_px, height_px = image.size
    lines = [
        "<annotation>",
        "  <folder>JPEGImages</folder>",
        f"  <filename>{escape(name)}</filename>",
        f"  <size><width>{width_px}</width><height>{height_px}</height><depth>3</depth></size>",
        "  <segmented>0</segmented>",
        *(line for fish in image.fish for line in _object_lines(fish, image)),
        "</annotation>\n",
    ]
    return "\n".join(lines)


def _object_lines(fish: LabelledFish, image: SizedImage) -> list[str]:
    x, y, w, h = fish.extent
    is_cut = min(x, y, image.size[0] - x - w, image.size[1] - y - h) <= 0
    exact = format_numbers([x + 1, y + 1, x + w, y + h])
    # Most readers take whole numbers only.
    sides = "".join(
        f"<{side}>{round(float(value))}</{side}>"
        for side, value in zip(_SIDES, exact.split(), strict=True)
    )
    return [
        "  <object>",
        f"    <name>{escape(fish.class_name)}</name>",
        f"    <made_by>{fish.made_by}</made_by>",
        f"    <pose>Unspecified</pose><truncated>{is_cut:d}</truncated><difficult>0</difficult>",
        f'    <bndbox exact="{exact}">{sides}</bndbox>',
        "  </object>",
    ]
