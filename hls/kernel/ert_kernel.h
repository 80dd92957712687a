// From grey patches to aligned and judged shapes, for all the fish of a frame in one call.
// edge_app/align/reference.py and reference_patch.py define the arithmetic, and
// edge_app/board/layout.py what each buffer holds.
#ifndef ERT_KERNEL_H
#define ERT_KERNEL_H

#include <ap_int.h>
#include <hls_burst_maxi.h>
#include <stdint.h>

#include "ert.h"
#include "round.h"

using Word = ap_uint<128>;  // the widest that the Zynq's HP ports take
using Port = hls::burst_maxi<Word>;

constexpr int WORD_BYTES = FPGA_WORD_BYTES;
constexpr int BURST_WORDS = 16;
constexpr int READS_IN_FLIGHT = 16;

// Co-simulation copies this many words of each buffer, whatever the call uses. They cost no
// hardware, and hold a model of ten stages of 500 trees with its judge.
constexpr int COSIM_LEAF_WORDS = 160000;
constexpr int COSIM_WORDS = 20000;

// The order of the arguments fixes the register map. A `low` port serves the first half of each
// stage's trees and a `high` port the second.
extern "C" void ert_kernel(Port pairs_low, Port pairs_high, Port thresholds_low,
                           Port thresholds_high, Port leaves_low, Port leaves_high, Port pools,
                           Port jobs, Port results, uint32_t rounds);

#endif
