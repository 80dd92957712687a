"""dlib XML. Ignored boxes, labels, comments, and the attributes of other tools are kept."""

import html
import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.studio.editor.fish import Fish
from edge_app.studio.editor.formats.base import LabelFile, line_end
from edge_app.studio.labels import dlib_xml
from edge_app.studio.labels.dlib_xml import BOX_KEYS, PART_KEYS
from edge_app.studio.labels.model import ANY_FISH
from edge_app.studio.labels.pictures import Size
from edge_app.studio.labels.text import MAX_NESTING, parse_number, quoted
from edge_app.studio.labels.xml_elements import Element

Node = ElementTree.Element
_VALUE = r"""\s*=\s*("[^"]*"|'[^']*')"""
_ATTRIBUTES = r"""(?:\s+[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*'))*"""
_IMAGE_OR_COMMENT = re.compile(
    rf"<(?:!--.*?-->|image{_ATTRIBUTES}\s+file{_VALUE}{_ATTRIBUTES}\s*(/?)>)", re.I | re.S
)
_IMAGE_END = re.compile(r"</image\s*>", re.I)
_NAME = r"<{}(?:\s[^>]*?)?\sname" + _VALUE
_COMMENT = re.compile(r"<!--.*?-->", re.S)
_LIST_START = re.compile(r"<images\b", re.I)
_LIST_END = re.compile(r"</images\s*>", re.I)


class DlibFile(LabelFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, [path.parent.resolve().parent])

    def names(self) -> list[str]:
        return list(self._places)

    def stated_size(self, name: str) -> Sequence[float | None]:
        for image in self._images(name).values():
            return [parse_number(image.get(key, "0"), name) for key in ("width", "height")]
        return None, None

    def _split(self, text: str) -> None:
        self._pieces: list[str] = []
        self._places: dict[str, list[int]] = {}
        self._line_end, kept_to, searched_to = line_end(text), 0, 0
        while match := _IMAGE_OR_COMMENT.search(text, searched_to):
            if not (
                last := match if match[2] or not match[1] else _IMAGE_END.search(text, match.end())
            ):
                raise FishgaugeError(f"{self.path}: the <image> {match[1]} is never closed")
            searched_to = last.end()
            if match[1]:
                self._pieces += [text[kept_to : match.start()], text[match.start() : searched_to]]
                self._places.setdefault(_unquoted(match[1]), []).append(len(self._pieces) - 1)
                kept_to = searched_to
        rest = re.sub(r"<images\s*/>", "<images>\n</images>", text[kept_to:])
        if not (end := _LIST_END.search(rest)) or not _LIST_START.search(text):
            raise FishgaugeError(f"{self.path}: not dlib XML, which has an <images> element")
        self._pieces.append(rest[: end.start()])
        self._ending = rest[end.start() :]
        # A declared list saves a search of the whole file.
        spelt = _names("landmark", self._pieces[0]) or _names("part", text)
        self._learn_parts(spelt)

    def _learn_parts(self, spelt: Sequence[str]) -> None:
        parts = [Element("part", {"name": name}, str(self.path)) for name in spelt]
        keys = dlib_xml.all_part_names(Element("", {}, str(self.path), parts))
        spelling = dict(zip(map(dlib_xml.part_name, parts), spelt, strict=True))
        self._order = {key: index for index, key in enumerate(keys)}
        self._spelt = [spelling[key] for key in keys]
        self.point_names, self.point_count = dlib_xml.point_names(keys), len(keys)

    def _joined(self) -> str:
        return "".join([*self._pieces, self._ending])

    def _read(self, name: str, size: Size) -> list[Fish]:
        return [fish for _, _, fish in self._boxes(self._images(name), name)]

    def _change(
        self, name: str, size: Size, fish: Sequence[Fish], point_names: Sequence[str]
    ) -> None:
        if name not in self._places:
            image = Node("image", file=name, width=str(size[0]), height=str(size[1]))
            self._pieces += ["  ", _text(image), self._line_end]
            self._places[name] = [len(self._pieces) - 2]
        if not self._spelt:
            self._learn_parts([f"{index:03}_{point}" for index, point in enumerate(point_names)])
        # Only a declared list keeps the place of a point that every fish comes to lack.
        if not all(all(one.points) for one in fish) or len(fish) < len(self._read(name, size)):
            self._declare_parts()
        images = self._images(name)
        for found, one in zip_longest(self._boxes(images, name), fish):
            image, old, _ = found or ([*images.values()][-1], None, None)
            if one and old is not None:
                box = self._patched(one, name)
                box.tail, image[list(image).index(old)] = old.tail, box
            elif one:
                _append(image, self._patched(one, name), "\n    ")
            elif old is not None:
                _remove(image, old)
        for place, image in images.items():
            self._pieces[place] = _text(image).replace("\n", self._line_end)

    def _drop(self, name: str) -> None:
        for place in self._places.pop(name):
            self._pieces[place] = ""

    def _declare_parts(self) -> None:
        if not _names("landmark", head := self._pieces[0]):
            rows = (f"  <landmark name={quoteattr(name)}/>" for name in self._spelt)
            declared = self._line_end.join(["<landmarks>", *rows, "</landmarks>", ""])
            self._pieces[0] = _LIST_START.sub(lambda start: declared + start[0], head, count=1)

    def _images(self, name: str) -> dict[int, Node]:
        return {
            place: self._node(self._pieces[place], name) for place in self._places.get(name, ())
        }

    def _boxes(self, images: dict[int, Node], name: str) -> list[tuple[Node, Node, Fish]]:
        boxes = ((image, box) for image in images.values() for box in image.findall("box"))
        return [(image, box, fish) for image, box in boxes if (fish := self._parsed(box, name))]

    def _node(self, text: str, name: str) -> Node:
        """The text is one element, with no DTD before it, so it can use no entities."""
        parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
        try:
            root = ElementTree.fromstring(f"<piece>{text}</piece>", parser)
        except ElementTree.ParseError as error:
            raise FishgaugeError(f"{self.path}, {quoted(name)}: not valid XML: {error}") from None
        for node in root.iter():
            if isinstance(node.tag, str):  # A comment's is not.
                node.tag = node.tag.lower()
                node.attrib = {key.lower(): value for key, value in node.items()}
        return root[0] if len(root) else root

    def _parsed(self, node: Node, name: str) -> Fish | None:
        if node.tag != "box" or node.get("ignore", "").lower() in ("1", "true"):
            return None
        origin = f"{self.path}, {quoted(name)}"
        box = _element(node, origin)
        if not set(map(dlib_xml.part_name, box.descendants("part"))) <= self._order.keys():
            raise FishgaugeError(f"{origin}: a part is not among the file's <landmarks>")
        points, _ = dlib_xml.read_parts(box, self._order)
        extent = Box(*dlib_xml.read_values(box, BOX_KEYS))
        return Fish.parsed(extent, points, dlib_xml.read_marks(box), origin, _text(node))

    def _patched(self, fish: Fish, name: str) -> Node:
        box = self._node(fish.record, name)
        if not (old := self._parsed(box, name)):
            box = Node("box")
            if fish.class_name != ANY_FISH:
                _append(box, Node("label"), "\n      ").text = fish.class_name
        if not old or fish.box != old.box:
            _set_numbers(box, BOX_KEYS, fish.extent)
        if not old or fish.marks != old.marks:
            box.set("made_by", fish.made_by)
            box.attrib.pop("parts_made_by", None)
            if fish.marks.points_made_by:
                box.set("parts_made_by", " ".join(fish.point_makers))
        parts = {
            self._order[dlib_xml.part_name(_element(part, name))]: part
            for part in box.findall("part")
        }
        for index in fish.moved_since(old, self.point_count):
            if point := fish.point(index):
                if index not in parts:
                    part = Node("part", name=self._spelt[index])
                    parts[index] = _append(box, part, "\n      ")
                _set_numbers(parts[index], PART_KEYS, point)
            elif index in parts:
                _remove(box, parts[index])
        return box


def _unquoted(value: str) -> str:
    return html.unescape(value[1:-1])


def _names(tag: str, text: str) -> list[str]:
    found = re.findall(_NAME.format(tag), _COMMENT.sub("", text), re.I)
    return [_unquoted(name) for name in dict.fromkeys(found)]


def _element(node: Node, origin: str, depth: int = 0) -> Element:
    """As the reader of whole files holds it."""
    if depth > MAX_NESTING:
        raise FishgaugeError(f"{origin}: nested more than {MAX_NESTING} levels deep")
    children = [_element(child, origin, depth + 1) for child in node]
    return Element(str(node.tag), node.attrib, origin, children, [node.text or ""])


def _text(node: Node) -> str:
    return ElementTree.tostring(node, encoding="unicode").rpartition(">")[0] + ">"


def _set_numbers(node: Node, keys: tuple[str, ...], values: Sequence[float]) -> None:
    node.attrib.pop("exact", None)
    node.attrib |= dlib_xml.number_attributes(keys, list(values))


def _append(parent: Node, child: Node, indent: str) -> Node:
    if len(parent):
        child.tail, parent[-1].tail = parent[-1].tail, indent
    else:
        child.tail, parent.text = indent[:-2], indent
    parent.append(child)
    return child


def _remove(parent: Node, child: Node) -> None:
    if place := list(parent).index(child):
        parent[place - 1].tail = child.tail
    parent.remove(child)
