"""Jobs that a worker process can import cheaply."""

import os
import time

from edge_app.errors import FishgaugeError


def obey(order, folder):
    (folder / "begun").touch()
    if order == "fail":
        raise FishgaugeError("told to fail")
    if order == "die":
        os._exit(9)
    if order == "hang":
        (folder / "pid").write_text(str(os.getpid()))
        time.sleep(200)
    (folder / "done").write_text(f"{order} {os.getpid()}")
