"""The decoder's planes show the same picture as FFmpeg's conversion of the whole frame."""

import cv2
import numpy as np
import pytest

from edge_app.capture.video import VideoFile
from edge_app.detect.tensors import shrink
from edge_app.io.planes import for_grey


def first_frame(ffmpeg, folder, options):
    source = "-f lavfi -i testsrc2=s=320x180:d=0.2"
    return next(VideoFile(ffmpeg(source, options, folder / "film.mkv")).frames())


@pytest.mark.parametrize(
    "options",
    ["-crf 12", "-colorspace bt709", "-color_range pc -colorspace bt709", "-c:v mjpeg"],
)
def test_their_colours_are_ffmpegs(ffmpeg, tmp_path, options):
    frame = first_frame(ffmpeg, tmp_path, options)
    assert for_grey(frame.pixels).shape == (180, 320)
    assert cv2.absdiff(frame.pixels[:, :], frame.image).max() <= 4
    for size_px in ((256, 144), (75, 43)):
        one, other = (shrink(each, *size_px) for each in (frame.pixels, frame.image))
        assert np.median(cv2.absdiff(one, other)) <= 2  # colours are blurred at their edges


def test_a_window_is_that_part_of_the_whole(ffmpeg, tmp_path):
    pixels = first_frame(ffmpeg, tmp_path, "-vf scale=961:397,setsar=1 -c:v ffv1").planes
    whole = pixels[:, :].astype(int)
    assert whole.shape == pixels.shape == (397, 961, 3)
    for top, bottom, left, right in np.random.default_rng(0).integers(-9, 980, (300, 4)):
        window = slice(top, bottom), slice(left, right)
        assert pixels[window].shape == whole[window].shape
        assert np.abs(pixels[window] - whole[window]).max(initial=0) <= 1


@pytest.mark.parametrize("options", ["-vf setsar=4/3", "-pix_fmt yuv444p", "-flags +ildct -top 1"])
def test_other_pictures_are_converted_whole(ffmpeg, tmp_path, options):
    frame = first_frame(ffmpeg, tmp_path, options)
    assert frame.pixels is frame.image
