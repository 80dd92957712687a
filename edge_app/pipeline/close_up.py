"""A photograph of one fish, as on a measuring board. The detector is made for scenes, and may
miss such a fish or box its parts."""

from dataclasses import replace

import cv2
import numpy as np

from edge_app.arrays import Image
from edge_app.detect.tensors import Detection
from edge_app.geometry import Box, transform_points
from edge_app.measure import gates
from edge_app.orient.outline import BASE, SNOUT
from edge_app.orient.view import VIEW_SIZE_PX, view_of_fish, warp
from edge_app.pipeline.stages import Stages

_FILLED_SHARE = 0.88
_MIN_SCORE, _SURE_SCORE = 0.8, 0.98
_SAME_FISH_IOU = 0.5
_PART_SHARE = 0.8
_FIN_SHARE = 0.3
"""A box this small on the outline is a fin, unless it surely holds a fish of its own."""


def with_close_up(stages: Stages, image: Image, found: list[Detection]) -> list[Detection]:
    """`found`, with one box for a fish that fills the picture, if there is one."""
    frame, settings = Box.of_image(image), stages.config.measure
    box = frame.scaled(_FILLED_SHARE)
    outline = stages.fitter.outliner.find(image, box)
    if gates.reject_outline(outline, box, frame, settings) or gates.runs_out_of_frame(
        outline, box, frame
    ):
        return found
    body = outline.body.intersection(frame)
    same = [each for each in found if each.box.iou(body) > _SAME_FISH_IOU]
    best = max(same, key=lambda each: each.score, default=None)
    if not best or best.score < _MIN_SCORE:
        to_view = view_of_fish(outline.ends[SNOUT], outline.ends[BASE], outline.polygon)
        level = Box.around(transform_points(to_view, outline.polygon))
        verified = stages.verifier.fish_probability(warp(image, to_view, VIEW_SIZE_PX), level)
        if (score := min(verified, outline.fish)) < _MIN_SCORE:
            return found
        best = Detection(body, score, is_final=True, is_alone=True)
    best = replace(best, box=body)  # the detector often boxes so large a fish too short
    polygon = outline.polygon.astype(np.float32)

    def is_part(box: Box) -> bool:
        is_inside = box.intersection(body).area > _PART_SHARE * box.area
        inward_px = cv2.pointPolygonTest(polygon, box.centre, True)
        if is_inside and inward_px >= 0:
            return True
        may_be_fin = -2 * inward_px < box.diagonal < _FIN_SHARE * body.diagonal
        return may_be_fin and not gates.is_sure(stages.fitter.outliner.find(image, box))

    others = [each for each in found if each not in same and not is_part(each.box)]
    # An outline that runs between sure fish has joined them into one.
    is_joined = not same and any(
        each.score >= _SURE_SCORE and each.box.intersection(body).area > each.box.area / 2
        for each in others
    )
    return found if is_joined else [best, *others]
