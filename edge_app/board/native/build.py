"""Tells cffi how to compile the driver when the package is built."""

import runpy
from pathlib import Path

from cffi import FFI

# Relative to the project's root, as setuptools requires.
_FOLDER, _ALIGNER = Path("edge_app/board/native"), Path("edge_app/align/kernel")

builder = FFI()
builder.include(runpy.run_path(str(_ALIGNER / "build.py"))["builder"])
builder.cdef("".join((_FOLDER / name).read_text() for name in ("round.h", "driver.h")))
builder.set_source(
    "edge_app.board._driver",
    '#include "includes.h"',
    sources=[str(path) for path in sorted(_FOLDER.glob("*.c"))],
    depends=[str(path) for path in (*sorted(_FOLDER.glob("*.h")), _ALIGNER / "ert.h")],
    include_dirs=[str(_FOLDER), str(_ALIGNER)],
    extra_compile_args=["-O3", "-std=c11", "-fno-wrapv"],
)
