"""Load the models onto the back ends that the settings choose."""

import functools
import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import cv2
import msgspec

from edge_app import models
from edge_app.align.cascade import Aligner, Cascade
from edge_app.align.landmarker import Landmarker
from edge_app.align.model import LandmarkModel, load_model
from edge_app.align.native import NativeAligner
from edge_app.align.reference import ReferenceAligner
from edge_app.board import dpu, fabric
from edge_app.config import Config
from edge_app.config.detector import OVERLAYS, DetectorSettings
from edge_app.config.landmarks import LandmarkSettings
from edge_app.detect.classic import ClassicDetector, Presets, load_presets
from edge_app.detect.detector import DETECTOR_OUTPUTS, VERIFIER_OUTPUTS, Detector, Verifier
from edge_app.detect.litert import Network
from edge_app.errors import FishgaugeError
from edge_app.io.crew import Crew
from edge_app.io.digest import digest
from edge_app.measure.fitter import Fitter
from edge_app.measure.scale.sources import Scale, load_scale
from edge_app.orient.outline import OUTLINE_OUTPUTS
from edge_app.orient.outliner import Outliner
from edge_app.orient.pose import QUADRANTS
from edge_app.species.classifier import Classifier, load_classifier
from edge_app.species.model import UNKNOWN

_MAX_DEFAULT_THREADS = 4
_SETUP_DIGITS = 12
CSIM_LIBRARY = Path(__file__).parents[2] / "build" / "hls" / "ert_csim.so"


@dataclass(frozen=True)
class Stages:
    """The loaded models. They keep nothing between frames, so one set serves many sources."""

    config: Config
    detector: Detector | ClassicDetector
    verifier: Verifier
    fitter: Fitter
    classifier: Classifier | None = None
    species_fitters: Mapping[str | None, Fitter] = field(default_factory=dict)
    scale: Scale | None = None

    def fitter_for(self, species: str | None) -> Fitter:
        return self.species_fitters.get(species, self.fitter)

    @functools.cached_property
    def setup(self) -> str:
        """Changes with the release, and with each model, calibration or setting that can change a
        result. Threads and the FPGA cannot."""
        config, detector, landmarks = self.config, self.config.detector, self.config.landmarks
        parts = (
            (version("fishgauge"), detector.backend == "classic"),
            (detector.model, detector.verifier, detector.presets, detector.input_px),
            detector.xmodel if detector.backend == "dpu" else None,
            (landmarks.quadrant_models or landmarks.model, landmarks.orientation),
            (landmarks.outline, self.fitter.others and list(models.NAMED_LANDMARKS.values())),
            (
                config.zones,
                config.track,
                config.measure,
                config.scale,
                config.species,
                config.weight,
            ),
        )
        text = msgspec.json.encode(parts, enc_hook=lambda p: digest([models.landmark_file(p)]))
        return hashlib.sha256(text).hexdigest()[:_SETUP_DIGITS]

    def backends(self) -> dict[str, str]:
        """What runs each stage now."""
        return {
            "detector": self._detector_backend.name,
            "aligner": self.fitter.landmarker.aligners[0].name,
        }

    def alarms(self) -> list[str]:
        """One line for each accelerator that has been dropped for the CPU."""
        fitters = (self.fitter, *self.species_fitters.values())
        landmarkers = (each for fitter in fitters for each in fitter.landmarkers)
        aligners = (aligner for landmarker in landmarkers for aligner in landmarker.aligners)
        networks = self._detector_backend, self.verifier.network, self.fitter.outliner.network
        alarms = (getattr(each, "alarm", None) for each in (*networks, *aligners))
        return list(dict.fromkeys(filter(None, alarms)))

    @property
    def _detector_backend(self) -> Network | ClassicDetector:
        return self.detector.network if isinstance(self.detector, Detector) else self.detector


def load_detector(settings: DetectorSettings, open_network: dpu.Opener | None = None) -> Detector:
    """The network, whatever else `backend` may name."""
    open_network = open_network or dpu.opener(settings)
    network = open_network(settings.model, "detector", DETECTOR_OUTPUTS, _threads(settings))
    return Detector(network, settings.input_px)


def load_stages(config: Config, open_network: dpu.Opener | None = None) -> Stages:
    """An accelerator tests itself here. One that fails is dropped, and shows in `alarms`."""
    detector, landmarks, species = config.detector, config.landmarks, config.species
    scale = load_scale(config.scale, config.measure)
    if detector.backend == "dpu" and landmarks.aligner == "fpga" and not landmarks.overlay:
        landmarks = msgspec.structs.replace(landmarks, overlay=detector.overlay)
    # One fish's networks and OpenCV calls are too small to split, so each thread takes whole fish.
    crew = Crew(1 if detector.backend == "dpu" else _threads(detector))
    cv2.setNumThreads(1)
    open_network = open_network or dpu.opener(detector)
    verifier = Verifier(open_network(detector.verifier, "verifier", VERIFIER_OUTPUTS, 1))
    outliner = Outliner(open_network(landmarks.outline, "outline", OUTLINE_OUTPUTS, 1))
    proposer = (
        ClassicDetector(load_presets(detector.presets) if detector.presets else Presets())
        if detector.backend == "classic"
        else load_detector(detector, open_network)
    )
    make_aligner, is_stereo = _aligner_maker(landmarks), bool(scale and scale.is_stereo)

    @functools.cache
    def landmarker(file: Path, quadrant_files: tuple[Path, ...] = ()) -> Landmarker:
        return Landmarker(_landmark_models(LandmarkSettings(file, quadrant_files)), make_aligner)

    def fitter(path: Path, quadrant_files: tuple[Path, ...] = ()) -> Fitter:
        is_stated = bool(quadrant_files) or not models.is_automatic(path)
        files = [models.landmark_file(path)] if is_stated else models.NAMED_LANDMARKS.values()
        first, *others = (landmarker(file, quadrant_files) for file in files)
        method, gates = landmarks.orientation, config.measure
        return Fitter(outliner, first, method, gates, is_stereo, tuple(others), is_stated, crew)

    usual = fitter(landmarks.model, landmarks.quadrant_models)
    classifier = load_classifier(species)
    stages = Stages(
        config,
        proposer,
        verifier,
        usual,
        classifier,
        {name: fitter(path) for name, path in species.landmarks.items()},
        scale,
    )
    names = (None, *classifier.names, UNKNOWN) if classifier else (None,)
    config.weight.check({name: stages.fitter_for(name).length_type for name in names})
    return stages


def _aligner_maker(settings: LandmarkSettings) -> Callable[[Cascade], Aligner]:
    if settings.aligner == "native":
        return NativeAligner
    if settings.aligner == "numpy":
        return ReferenceAligner
    fabric.import_driver("pynq")  # optional, and the imports below need it
    from edge_app.board.aligner import FpgaAligner
    from edge_app.board.kernel import Kernel

    if settings.aligner == "csim":
        from edge_app.board.csim import open_simulation

        overlay = open_simulation(settings.overlay or CSIM_LIBRARY)
    else:
        overlay = fabric.open_overlay(settings.overlay or OVERLAYS / "ert.bit")
    kernel = Kernel(overlay, settings.timeout_s)
    return functools.partial(FpgaAligner, kernel=kernel, name=settings.aligner)


def _threads(settings: DetectorSettings) -> int:
    """One core is left for decoding and aligning."""
    return settings.threads or min(max(len(os.sched_getaffinity(0)) - 1, 1), _MAX_DEFAULT_THREADS)


def _landmark_models(settings: LandmarkSettings) -> list[LandmarkModel]:
    if not settings.quadrant_models:
        model = load_model(settings.model)
        if model.quadrant:
            raise FishgaugeError(
                f"{settings.model}: trained for {model.quadrant} fish only; "
                "list it in `quadrant_models`"
            )
        return [model]
    loaded = [load_model(path) for path in settings.quadrant_models]
    if sorted(str(model.quadrant) for model in loaded) != sorted(QUADRANTS):
        raise FishgaugeError(
            f"`quadrant_models` needs one model for each of {', '.join(QUADRANTS)}"
        )
    if any(model.scheme != loaded[0].scheme for model in loaded):
        raise FishgaugeError("the `quadrant_models` differ in their landmark schemes")
    return loaded
