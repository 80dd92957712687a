"""`fishgauge report` and `export`, against only reading and parsing the same records.

    python bench/report.py [--fish N]

The fish are made up: three rigs over 180 days, in the collector's SQLite file and in a results
folder. It runs at N fish and at ten times as many, each side in a process of its own.
"""

import argparse
import contextlib
import json
import random
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from film_runs import cost

from edge_app.collect.database import Database
from edge_app.config.collect import Location
from edge_app.io.jsonl import FISH_FILE, as_line
from edge_app.mqtt.envelope import utc_text
from edge_app.records import FishRecord

_BARE_DATABASE = """
import json, sqlite3, sys
for (payload,) in sqlite3.connect(sys.argv[1]).execute("SELECT payload FROM fish"):
    json.loads(payload)
"""
_BARE_FOLDER = "import json, sys\nfor line in open(sys.argv[1] + '/fish.jsonl'): json.loads(line)"
_COMMANDS = {
    "report": ("report",),
    "csv": ("export", "--format", "csv"),
    "passage": ("export", "--format", "passage"),
}


def made_up(count: int) -> Iterator[dict[str, Any]]:
    """As full as the records of a stereo rig with a weight table."""
    span: dict[str, Any] = {"first_frame": 0, "last_frame": 9, "start_s": 0.0, "end_s": 1.0}
    usual = FishRecord(id="", source="pen", track=1, score=0.9, facing="left", **span).to_json()
    sizes = [name for name in usual if name.endswith(("_mm", "_px", "_m", "_g", "_deg", "_per_s"))]
    usual |= {"length_type": "standard", "upstream": "left", "setup": "17aa02f3"}
    usual |= {"crossings_left": 1, "crossings_right": 0}
    chance = random.Random(0)
    for number in range(count):
        day = 180 * number / count
        mm = chance.gauss(400 + day, 30)
        yield (
            usual
            | {name: round(mm * (1 + place / 50), 1) for place, name in enumerate(sizes)}
            | {"id": str(uuid.UUID(int=chance.getrandbits(128))), "track": number}
            | {"time": utc_text(1.8e9 + 86_400 * day), "frame_width_px": 1280}
            | {"frame_height_px": 720}
        )


def fill(database_file: Path, folder: Path, count: int) -> None:
    columns = "site, rig, id, time, time_basis, received_at, boot_id, monotonic_s, stream, payload"
    insert = f"INSERT INTO fish ({columns}) VALUES ('fjord', ?, ?, ?, 'rig', ?, 'b', 0, 's', ?)"
    with (
        contextlib.closing(Database(Location(str(database_file)))) as database,
        database.transaction(),
        (folder / FISH_FILE).open("wb") as file,
    ):
        for fish in made_up(count):
            file.write(as_line(fish))
            rig, time = f"pen{fish['track'] % 3}", fish["time"]
            database.run(insert, rig, fish["id"], time, time, json.dumps(fish))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fish", type=int, default=10_000)
    least = parser.parse_args().fish
    for count in (least, 10 * least):
        with tempfile.TemporaryDirectory() as name:
            folder, database = Path(name), Path(name, "fleet.sqlite")
            fill(database, folder, count)
            for kind, place, bare in (
                ("database", database, _BARE_DATABASE),
                ("folder", folder, _BARE_FOLDER),
            ):
                bare_s = cost("-c", bare, place).cpu_s
                for task, (command, *options) in _COMMANDS.items():
                    out = folder / f"{kind}-{task}"
                    words = "-m", "edge_app", command, place, "--out", out, *options
                    cpu_s, _, peak_mb = cost(*words)
                    print(
                        f"{count} fish, {kind}, {task}: {cpu_s:.1f} s, {cpu_s / bare_s:.1f} x the"
                        f" bare read; {peak_mb:.0f} MB; writes {out.stat().st_size / 1000:.0f} kB",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
