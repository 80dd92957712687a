"""Finds the ERT kernel in a pynq overlay, and gives its driver buffers and a bus."""

import weakref
from typing import Any

import numpy as np
import pynq

from edge_app.board import registers
from edge_app.board._driver import ffi, lib
from edge_app.board.driver import Buffer, Driver
from edge_app.board.layout import WORD_BYTES
from edge_app.errors import FishgaugeError


class Kernel(Driver):
    def __init__(self, overlay: Any, timeout_s: float) -> None:
        link = _Link(overlay)
        super().__init__(link.bus, link.allocate, timeout_s)


class _Link:
    """On the board, the bus is native. Any other pynq device is reached through pynq's calls."""

    def __init__(self, overlay: Any) -> None:
        block, self._device = _find_block(overlay), overlay.device
        # Not the overlay's own IP object, which would want an interrupt controller as well.
        mmio = self._mmio = pynq.MMIO(block["phys_addr"], block["addr_range"], device=self._device)
        self._buffers = weakref.WeakValueDictionary[int, Any]()
        self.bus = ffi.new("fpga_bus *")
        is_mapped = self._device.has_capability("MEMORY_MAPPED")
        if is_mapped and lib.fpga_map_bus(self.bus, ffi.from_buffer(mmio.array)):
            return
        calls = {
            "read": lambda _, offset: mmio.read(offset),
            "write": lambda _, offset, value: mmio.write(offset, value),
            "flush": lambda start, size: self._part(start, size).flush(),
            "invalidate": lambda start, size: self._part(start, size).invalidate(),
        }
        fields = ffi.typeof("fpga_bus").fields[1:]
        self._callbacks = {name: ffi.callback(field.type, calls[name]) for name, field in fields}
        self.bus[0] = self._callbacks

    def allocate(self, words: int) -> Buffer:
        shape = words, WORD_BYTES
        try:
            # Cached, since the driver reads each patch back for its checksum.
            buffer = pynq.allocate(shape, np.uint8, target=self._device, cacheable=True)
        except RuntimeError as error:
            raise FishgaugeError(
                f"no {words * WORD_BYTES} bytes of contiguous memory for the FPGA: {error}"
            ) from error
        self._buffers[buffer.virtual_address] = buffer
        return Buffer(buffer, int(buffer.device_address))

    def _part(self, start: Any, size: int) -> Any:
        """The driver syncs whole words, from a buffer's start."""
        return self._buffers[int(ffi.cast("uintptr_t", start))][: size // WORD_BYTES]


def _find_block(overlay: Any) -> Any:
    blocks = [
        block
        for block in overlay.ip_dict.values()
        if f":{registers.KERNEL_NAME}:" in (block.get("type") or "")
    ]
    if not blocks:
        raise FishgaugeError(f"{overlay.bitfile_name}: the overlay has no {registers.KERNEL_NAME}")
    if mismatch := registers.find_mismatch(blocks[0]["registers"]):
        raise FishgaugeError(
            f"{overlay.bitfile_name}: built for another version of fishgauge: {mismatch}"
        )
    return blocks[0]
