import contextlib

import cv2
import numpy as np
import pytest

from edge_app.studio.editor.editor import Choices, Editor


@pytest.fixture
def put(tmp_path):
    """Writes text under the test's folder or, given none, a 100 x 50 picture of a ramp."""

    def put(name, text=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            cv2.imwrite(str(path), np.tile(np.arange(100, dtype=np.uint8), (50, 1)))
        else:
            path.write_bytes(text.encode())
        return path

    return put


@pytest.fixture
def edit():
    """Opens an Editor that is closed when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda path, **choices: stack.enter_context(
            contextlib.closing(Editor(Choices(path, **choices)))
        )
