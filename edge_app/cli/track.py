"""`fishgauge track`."""

import argparse
import sys
from pathlib import Path

from edge_app.cli.messages import between
from edge_app.track.mot import read_detections, track_lines
from edge_app.track.recording import LOST_AFTER_S, numbers_per_s, track_recording


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="frame,id,left,top,width,height[,score,...]"
    )
    parser.add_argument(
        "--fps", type=between(0.01, 1000.0), required=True, help="frame numbers per second"
    )
    parser.add_argument(
        "--lost-after-s",
        type=between(0.01, 600.0),
        default=LOST_AFTER_S,
        metavar="S",
        help=f"end a track that has not been seen for this long (default {LOST_AFTER_S:g})",
    )
    parser.add_argument(
        "--online", action="store_true", help="decide each frame without looking at later ones"
    )


def run(arguments: argparse.Namespace) -> int:
    found = read_detections(arguments.file)
    if (fps := numbers_per_s(found, arguments.fps)) != arguments.fps:
        print(f"Took --fps as the rate of frames picked from a {fps:g} fps film", file=sys.stderr)
    tracks = track_recording(found, fps, arguments.lost_after_s, not arguments.online)
    sys.stdout.writelines(track_lines(tracks))
    if strays := len(found) - len(tracks):
        print(f"Left out {strays} of {len(found)} boxes as faint and stray", file=sys.stderr)
    return 0
