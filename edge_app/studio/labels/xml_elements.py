"""XML elements with the line where each starts, which ElementTree does not keep."""

from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from edge_app.errors import FishgaugeError
from edge_app.studio.labels.text import MAX_NESTING, at, read_text


@dataclass(frozen=True, slots=True)
class Element:
    tag: str
    attributes: dict[str, str]
    origin: str
    children: list["Element"] = field(default_factory=list)
    text_runs: list[str] = field(default_factory=list)

    def child(self, tag: str) -> "Element | None":
        return next((child for child in self.children if child.tag == tag), None)

    def text_of(self, tag: str) -> str:
        """The text of the child with that tag; empty if there is none."""
        child = self.child(tag)
        return "".join(child.text_runs).strip() if child else ""

    def descendants(self, tag: str) -> list["Element"]:
        return [
            found
            for child in self.children
            for found in ([child] if child.tag == tag else child.descendants(tag))
        ]

    def required(self, name: str) -> str:
        if name not in self.attributes:
            raise FishgaugeError(f"{self.origin}: <{self.tag}> has no `{name}`")
        return self.attributes[name]


def read_root(path: Path) -> Element:
    """Tags and attribute names come in lower case, without any namespace prefix."""
    text = read_text(path)
    content = text.lstrip()
    skipped_lines = text.count("\n", 0, len(text) - len(content))
    parser = expat.ParserCreate()
    open_elements = [Element("", {}, "")]

    def here() -> str:
        return at(path, parser.CurrentLineNumber + skipped_lines)

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) > MAX_NESTING:
            raise FishgaugeError(f"{here()}: nested more than {MAX_NESTING} levels deep")
        lowered = {name.lower(): value for name, value in attributes.items()}
        element = Element(tag.rpartition(":")[2].lower(), lowered, here())
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_entity(*_: object) -> None:
        raise FishgaugeError(f"{here()}: XML entities are not allowed in labels")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].text_runs.append(text)
    # Expat fetches nothing unless given a handler for that, so this leaves nothing to expand.
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        origin = at(path, error.lineno + skipped_lines)
        raise FishgaugeError(f"{origin}: not valid XML: {expat.ErrorString(error.code)}") from None
    return open_elements[0].children[0]
