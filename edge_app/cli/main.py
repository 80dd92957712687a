"""The entry point: parse, run the subcommand, and turn bad input into one line."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from edge_app.cli.messages import print_error
from edge_app.cli.options import Options
from edge_app.cli.subcommands import Subcommands
from edge_app.errors import FishgaugeError

_COMMANDS = Subcommands(
    "fishgauge",
    {
        "edge_app.cli.": {
            "analyze": "measure the fish in videos, pictures or folders",
            "run": "run the daemon on a camera or a file",
            "demo": "run the daemon on a simulated pen, with an embedded broker",
            "check": "test the config, models, camera, broker, sensors and accelerator",
            "calibrate": "calibrate a camera or a stereo pair from a checkerboard",
            "collect": "store a fleet's records in SQLite or PostgreSQL",
            "fleet": "show every rig in the collector's database, and send rigs updates",
            "report": "write one HTML page from results or the collector's database",
            "export": "write results as CSV, a passage or MaxN table, or in other tools' formats",
            "fit-weight": "fit length-weight coefficients to a table",
            "track": "follow MOTChallenge detections",
        },
        "edge_app.studio.commands.": {
            "annotate": "place and correct landmarks in a browser",
            "dataset": "grow a detector from raw video",
            "review": "check and correct the fish of analyze, or of a data set, in a browser",
            "train": "train a landmark model, the detector, the verifier or a species model",
            "eval": "score a stage against known truth",
            "convert-labels": "rewrite labels in another format",
        },
    },
)
_MAX_PICTURE_PIXELS = 250_000_000
_OBJECTS_PER_COLLECTION = 10_000
_EXTRA_OF_MODULE = (
    dict.fromkeys(("matplotlib", "PIL"), "studio")
    | dict.fromkeys(("torch", "safetensors", "huggingface_hub", "transformers"), "train")
    | dict.fromkeys(("dask", "distributed"), "cluster")
)


def main(argv: Sequence[str] | None = None) -> int:
    # We name what is wrong with a file ourselves, and FFmpeg's own lines can hold passwords.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(_MAX_PICTURE_PIXELS))
    parser = argparse.ArgumentParser(
        prog="fishgauge",
        description="Find, follow and measure fish in underwater video.",
    )
    parser.add_argument("--version", action="version", version=f"fishgauge {version('fishgauge')}")
    _COMMANDS.configure(Options(parser))
    chosen = parser.parse_args(argv)
    try:
        if argv is None:  # the process is ours
            # Imports make no garbage, but searching them for it is a fifth of the start and end.
            gc.disable()
            _COMMANDS.module_of(chosen)
            gc.freeze()
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
            gc.enable()
        return _COMMANDS.run(chosen)
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA_OF_MODULE:
            raise
        print_error(
            FishgaugeError(
                f"this needs {error.name}; in the source folder, "
                f'run: pip install ".[{_EXTRA_OF_MODULE[error.name]}]"'
            )
        )
    except BrokenPipeError:  # as in `| head`; the reader has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (FishgaugeError, OSError) as error:
        print_error(error)
    except KeyboardInterrupt:
        return 130
    return 1
