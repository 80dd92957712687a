"""Put the aarch64 wheel, all that it needs and install.sh into one folder.

python bundle.py WHEEL FOLDER PYTHON_VERSION...
"""

import email
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

GLIBC_MINOR = 35
"""PYNQ 3's Ubuntu 22.04 has glibc 2.35."""
PLATFORMS = [f"manylinux_2_{minor}_aarch64" for minor in range(GLIBC_MINOR, 16, -1)] + [
    "manylinux2014_aarch64",
    "linux_aarch64",
]
LICENCES = """\
Each file in wheels/ is a separate work, unchanged, with its own licence inside it.

The wheel of PyAV (av) holds FFmpeg together with x264 and x265, which are under the GNU General
Public License. Installing it on your own rigs asks nothing of you. If you pass this bundle, or a
rig with it installed, to someone else, that licence obliges you to offer them the source of those
libraries. https://github.com/PyAV-Org/pyav-ffmpeg names each source and how it was built.

fishgauge needs neither x264 nor x265. To do without them, build PyAV against an FFmpeg that was
configured without --enable-gpl, and put that wheel in place of this one.
"""


def requirements(wheel: Path, python: str, extras: Iterable[str] = ()) -> Iterator[Requirement]:
    with zipfile.ZipFile(wheel) as archive:
        name = min((name for name in archive.namelist() if name.endswith("/METADATA")), key=len)
        lines = email.message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])
    board = {
        "python_version": python,
        "python_full_version": f"{python}.0",
        "platform_machine": "aarch64",
    }
    for needed in map(Requirement, lines):
        marker, needed.marker = needed.marker, None
        if not marker or any(marker.evaluate(board | {"extra": extra}) for extra in ("", *extras)):
            yield needed


def download(wheel: Path, python: str, constraints: Path, folder: Path) -> None:
    """pip reads markers as for the Python that runs it, so mend where the board differs."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    command += [f"--python-version={python}", f"--constraint={constraints}", f"--dest={folder}"]
    command += [f"--platform={platform}" for platform in PLATFORMS]
    missing = {str(wheel), "pip"}
    while missing:
        subprocess.run([*command, *missing], check=True)
        wheels = {parse_wheel_filename(path.name)[0]: path for path in folder.glob("*.whl")}
        needed = {Requirement("pip"), Requirement(parse_wheel_filename(wheel.name)[0])}
        unread = list(needed)
        for need in unread:
            if path := wheels.get(canonicalize_name(need.name)):
                unread += (more := set(requirements(path, python, need.extras)) - needed)
                needed |= more
        missing = {str(need) for need in needed if canonicalize_name(need.name) not in wheels}
    for name in wheels.keys() - {canonicalize_name(need.name) for need in needed}:
        wheels[name].unlink()


def check_native_code(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        libraries = [archive.read(name) for name in archive.namelist() if name.endswith(".so")]
    if {library[18:20] for library in libraries} != {b"\xb7\x00"}:  # the ELF header's machine
        sys.exit(f"{wheel}: its native code is not for aarch64")
    minors = re.findall(rb"GLIBC_2\.(\d+)", b"".join(libraries))
    if (minor := max(map(int, minors), default=0)) > GLIBC_MINOR:
        sys.exit(f"{wheel}: needs glibc 2.{minor}; the board has 2.{GLIBC_MINOR}")


def main(wheel: Path, folder: Path, pythons: list[str]) -> None:
    check_native_code(wheel)
    folder.mkdir(parents=True)
    # The image has pynq; the rest of the `board` extra keeps our packages fit to sit beside it.
    pins = [need for need in requirements(wheel, pythons[0], ["board"]) if need.name != "pynq"]
    constraints = folder / "constraints.txt"
    constraints.write_text("".join(f"{pin.name}{pin.specifier}\n" for pin in pins))
    for python in pythons:
        with tempfile.TemporaryDirectory() as fetched:
            download(wheel, python, constraints, Path(fetched))
            shutil.copytree(fetched, folder / "wheels", dirs_exist_ok=True)
    (folder / "wheels").chmod(0o755)
    (folder / "targets.txt").write_text("".join(f"{python} aarch64\n" for python in pythons))
    shutil.copy(Path(__file__).with_name("install.sh"), folder)
    (folder / "LICENCES.txt").write_text(LICENCES)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
