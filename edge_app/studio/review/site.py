"""The grid and the mask page, over one data set."""

from collections.abc import Sequence
from pathlib import Path

from edge_app.errors import FishgaugeError
from edge_app.studio.dataset.store import Dataset
from edge_app.studio.review.grid import Grid
from edge_app.studio.review.tuning import Tuning
from edge_app.web.site import Site

MAX_REQUEST_BYTES = 4 << 20


def review_site(folder: Path, videos: Sequence[Path] = ()) -> Site:
    if not folder.is_dir() and (folder.exists() or not videos):
        raise FishgaugeError(
            f"{folder}: no such folder; give the --out of `fishgauge dataset`, "
            "or a new folder and --video to tune the mask first"
        )
    dataset = Dataset(folder)
    routes = Grid(dataset).routes() | Tuning(dataset, videos).routes()
    return Site(Path(__file__).with_name("static"), routes, MAX_REQUEST_BYTES)
