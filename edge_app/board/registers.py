"""The kernel's register map, as Vitis HLS lays out an `s_axilite` block (AMD UG1399)."""

from collections.abc import Mapping
from typing import Any

from edge_app.board._driver import lib

KERNEL_NAME = "ert_kernel"

MODEL_BUFFERS = (
    "pairs_low",
    "pairs_high",
    "thresholds_low",
    "thresholds_high",
    "leaves_low",
    "leaves_high",
    "pools",
)
BUFFERS = (*MODEL_BUFFERS, "jobs", "results")

# Every argument is followed by one reserved word; an address takes two words, low first.
OFFSETS = {name: 0x10 + 12 * index for index, name in enumerate((*BUFFERS, "rounds"))}


def find_mismatch(registers: Mapping[str, Mapping[str, Any]]) -> str | None:
    """How the `registers` that pynq read from a .hwh differ from this map, if they do."""
    names = {register["address_offset"]: name for name, register in registers.items()}
    high_words = [(name, OFFSETS[name] + 4) for name in BUFFERS]
    for name, offset in (("CTRL", lib.FPGA_CONTROL), *OFFSETS.items(), *high_words):
        # The tools add suffixes, such as _1 and _2 for the halves of an address.
        if not names.get(offset, "").startswith(name):
            return f"register {offset:#04x} is {names.get(offset, 'missing')}, not {name}"
    return None
