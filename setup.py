"""Only what pyproject.toml cannot say: cffi builds the native aligner and the FPGA's driver."""

from setuptools import setup

setup(
    cffi_modules=[
        "edge_app/align/kernel/build.py:builder",
        "edge_app/board/native/build.py:builder",
    ],
    # cffi keeps to the stable ABI, so one wheel serves every Python that we support.
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
