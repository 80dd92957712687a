"""The folder that `analyze` fills. One job's part of it has the same form as the whole."""

import contextlib
import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from edge_app.config.rig import AuditSettings
from edge_app.io import jsonl
from edge_app.io.atomic import replace_file, sync_all
from edge_app.pipeline.step import Results
from edge_app.results import audit

_APPENDED = (jsonl.OBSERVATIONS_FILE, jsonl.FISH_FILE, jsonl.WINDOWS_FILE, jsonl.NEAR_MISSES_FILE)
_STAGE = ".fishgauge-new"
_LABEL_SUFFIXES = (".xml", ".json", ".tps", ".txt", ".yaml")
_LABEL_BYTES_READ = 1 << 20


class ResultFolder:
    """Earlier results stay whole until `swap_in`. Where there are none, lines appear at once."""

    def __init__(self, path: Path, settings: AuditSettings) -> None:
        self.path, self._keeps_pictures = path, settings.max_mb > 0
        shutil.rmtree(path / _STAGE, ignore_errors=True)
        self.draft = path / _STAGE if (path / jsonl.FISH_FILE).exists() else path
        """Where the new files are written."""
        self._pictures = audit.PictureStore(self.draft / audit.FOLDER, settings.max_mb)
        self._files: dict[str, BinaryIO] = {}
        self._failed_sources: list[Mapping[str, Any]] = []
        self._closing = contextlib.ExitStack()
        self._closing.callback(shutil.rmtree, path / _STAGE, ignore_errors=True)

    def start(self) -> None:
        if self._files:
            return
        self.draft.mkdir(exist_ok=True)
        # In this order, a kill at any point leaves a folder that is seen to be unfinished.
        self._open(jsonl.SOURCES_FILE)
        (self.draft / jsonl.TOTAL_FILE).unlink(missing_ok=True)
        for name in _APPENDED:
            self._open(name)
        self.write(jsonl.SOURCES_FILE, self._failed_sources)

    def write(self, name: str, records: Iterable[Mapping[str, Any]]) -> None:
        self.start()
        if lines := b"".join(map(jsonl.as_line, records)):
            self._files[name].write(lines)
            self._files[name].flush()

    def add(self, results: Results) -> None:
        self.start()
        if not results:
            return
        self.write(jsonl.OBSERVATIONS_FILE, (seen.to_json() for seen in results.observations))
        self.write(jsonl.FISH_FILE, (fish.to_json() for fish in results.fish))
        self.write(jsonl.NEAR_MISSES_FILE, (seen.to_json() for seen in results.near_misses))
        for fish_id, crop in results.crops.items() if self._keeps_pictures else ():
            self._pictures.add_to_sample(fish_id, audit.encode_picture(crop))

    def add_source(self, source: Mapping[str, Any]) -> None:
        if self._files or source["frames"]:
            self.write(jsonl.SOURCES_FILE, [source])
        else:
            self._failed_sources.append(source)

    def absorb(self, part: Path) -> list[dict[str, Any]]:
        """Append a job's results, and give the lines of its sources."""
        sources = list(jsonl.read_lines(part / jsonl.SOURCES_FILE))
        if any(source["frames"] for source in sources):
            self.start()
            for name in _APPENDED:
                with (part / name).open("rb") as file:
                    shutil.copyfileobj(file, self._files[name])
                self._files[name].flush()
            for picture in audit.list_pictures(part / audit.FOLDER):
                self._pictures.add_to_sample(picture.stem, picture.read_bytes())
        for source in sources:
            self.add_source(source)
        return sources

    def swap_in(self) -> None:
        """Only renames, which need no room. Files that `analyze` does not write are left alone."""
        if self.draft == self.path:
            return
        sync_all(self.draft)
        (self.path / jsonl.TOTAL_FILE).unlink(missing_ok=True)
        if not self._has_labelled_pictures():
            for picture in audit.list_pictures(self.path / audit.FOLDER):
                picture.unlink()
        for new in sorted(self.draft.rglob("*")):
            old = self.path / new.relative_to(self.draft)
            if new.is_dir():
                old.mkdir(exist_ok=True)
            else:
                shutil.move(new, old)

    def finish(self, total: Mapping[str, Any]) -> None:
        replace_file(self.path / jsonl.TOTAL_FILE, f"{json.dumps(total, indent=1)}\n".encode())

    def close(self) -> None:
        self._closing.close()

    def _has_labelled_pictures(self) -> bool:
        """Labels are worth nothing without their pictures."""
        if any(
            file.suffix.lower() != ".jpg" and not file.name.startswith(".")
            for file in (self.path / audit.FOLDER).glob("*")
        ):
            return True
        for file in self.path.iterdir():
            if file.suffix.lower() in _LABEL_SUFFIXES and file.is_file():
                with file.open("rb") as labels:
                    if f"{audit.FOLDER}/".encode() in labels.read(_LABEL_BYTES_READ):
                        return True
        return False

    def _open(self, name: str) -> None:
        self._files[name] = self._closing.enter_context((self.draft / name).open("wb"))
