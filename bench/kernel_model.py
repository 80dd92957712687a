"""Cycles and block RAM of the kernel in hls/, from its counted traffic. docs/kernel.md argues it.

This is a model: nothing here has been synthesised.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edge_app.align.cascade import PATCH_HEIGHT, PLANES, POOL
from edge_app.board.csim import Traffic
from edge_app.board.layout import MAXIMA, WORD_BYTES

PORTS, BURST_WORDS = 7, 16
_ROW_WORDS = _BANDS = 12
_PLANE_WORDS = PATCH_HEIGHT * _ROW_WORDS
_BRAM18_SHAPES = ((1, 16384), (2, 8192), (4, 4096), (8, 2048), (16, 1024), (32, 512))
"""Bits by depth, without the parity bits, which synthesis may leave unused."""


@dataclass(frozen=True)
class Assumptions:
    clock_mhz: float = 250
    read_latency_cycles: float = 60
    reads_in_flight: float = 16
    bandwidth_share: float = 0.75
    ddr_peak_gb_per_s: float = 17.0
    """The board's 64-bit DDR4-2133, which all ports share."""
    fill_cycles: float = 20
    """To start and drain any pipelined loop."""
    walk_ii: float = 4
    list_ii: float = 2
    fetch_ii: float = 1
    add_ii: float = 1
    load_ii: float = 1
    fit_ii: float = 1
    sample_ii: float = 1
    move_ii: float = 1
    usual_ii: float = 1
    planes_ii: float = 3


def cycles(
    traffic: Mapping[str, Traffic], rounds: Sequence[Mapping[str, int]], given: Assumptions
) -> dict[str, float]:
    """Per phase of one call, whose `rounds` are given. The phases run one after another."""
    fill, launch = given.fill_cycles, given.read_latency_cycles + given.fill_cycles
    ddr_beats_per_cycle = given.ddr_peak_gb_per_s * 1e3 / given.clock_mhz / WORD_BYTES

    def streaming(ii: float, *ports: tuple[int, int]) -> float:
        """Ports side by side, as bursts and beats: the slowest, or the memory behind them all."""
        bounds = [sum(beats for _, beats in ports) / ddr_beats_per_cycle / given.bandwidth_share]
        for bursts, beats in ports:
            # A burst holds one of the places in flight from its request to its last beat.
            held = bursts * given.read_latency_cycles + beats
            bounds += [held / given.reads_in_flight, beats * ii, beats / given.bandwidth_share]
        return max(bounds)

    # Each of a pass's six processes fills, and each of its three windows lags by two rows.
    grey, lag = (_PLANE_WORDS // BURST_WORDS + 5, _PLANE_WORDS), 3 * (2 * _ROW_WORDS + 1)
    passes = (given.usual_ii, given.planes_ii)
    per_patch = sum(streaming(ii, grey) + lag * ii + launch + 5 * fill for ii in passes)
    all_stages = half_trees = 0
    spent: dict[str, float] = dict.fromkeys(("in and out", "planes", "shapes"), 0)
    for each in rounds:
        stages, points = each["stages"] + each["judge_stages"], each["points"]
        numbers = each["fish"] * each["per_fish"] * (2 * points + 1)
        per_start = points * (given.fit_ii + given.move_ii) + POOL * given.sample_ii + 3 * fill
        spent["in and out"] += numbers * given.load_ii + 4 * launch
        spent["planes"] += each["patches"] * per_patch
        spent["shapes"] += stages * each["per_fish"] * per_start
        all_stages += stages
        for kind in ("", "judge_"):
            half_trees += each[f"{kind}stages"] * math.ceil(each[f"{kind}trees"] / 2)

    splits = ("pairs_low", "pairs_high", "thresholds_low", "thresholds_high", "pools")
    leaves, leaf_ii = (
        (traffic["leaves_low"], traffic["leaves_high"]),
        max(given.fetch_ii, given.add_ii),
    )
    # A judge's leaves are single words, and wait for other things than the longer ones do.
    longer = ((port.bursts - port.singles, port.beats - port.singles) for port in leaves)
    singles = ((port.singles, port.singles) for port in leaves)
    forest = max(
        half_trees * given.walk_ii,
        max(port.requests for port in leaves) * given.list_ii,
        streaming(leaf_ii, *longer) + streaming(3 * leaf_ii, *singles),
    )
    loading = streaming(given.load_ii, *(traffic[name][1:3] for name in splits))
    return spent | {
        "splits": loading + all_stages * launch,
        "forest": forest + all_stages * (launch + 4 * fill),
    }


def block_rams(given: Assumptions) -> dict[str, float]:
    """BRAM36 at the kernel's maxima, with every depth rounded up to a power of two."""
    half_trees, word_bits = MAXIMA["trees"] // 2, 8 * WORD_BYTES
    adapter = _bram36(int(given.reads_in_flight) * BURST_WORDS, word_bits + WORD_BYTES)
    return {
        "patches": MAXIMA["fish"] * _bram36(PLANES * _PLANE_WORDS, word_bits + 1),
        # With two read ports, a block is only half as wide.
        "usual contrast": 2 * _bram36(_BANDS * _ROW_WORDS, word_bits),
        "pairs": 2 * _bram36(2 * half_trees, word_bits),
        "thresholds": 2 * _bram36(half_trees, word_bits),
        "pool": _bram36(1 + POOL // 2, word_bits),
        "shapes": MAXIMA["fish"] * _bram36(MAXIMA["per_fish"] * MAXIMA["points"], 32),
        "AXI adapters": PORTS * 2 * adapter,  # as if each both read and wrote
    }


def _bram36(depth: int, bits: int) -> float:
    depth = 1 << (depth - 1).bit_length()
    return min(math.ceil(bits / w) * math.ceil(depth / d) for w, d in _BRAM18_SHAPES) / 2
