"""What a label says besides coordinates: the fish's class, and who made it."""

import msgspec

from edge_app.errors import FishgaugeError
from edge_app.studio.labels.model import ANY_FISH, LabelledFish, Maker
from edge_app.studio.labels.text import quoted


class Marks(msgspec.Struct, frozen=True, omit_defaults=True):
    class_name: str = ANY_FISH
    made_by: Maker = "person"
    points_made_by: tuple[Maker, ...] = ()

    @classmethod
    def of(cls, fish: LabelledFish) -> "Marks":
        return cls(fish.class_name, fish.made_by, fish.points_made_by)


UNMARKED = Marks()


def parse_maker(text: str, origin: str) -> Maker:
    word = text.strip().lower()
    if word not in ("", "person", "model"):
        raise FishgaugeError(f"{origin}: `made_by` is `person` or `model`, not {quoted(text)}")
    return "model" if word == "model" else "person"
