// The sizes and number formats that the kernel's blocks share.
#ifndef ERT_TYPES_H
#define ERT_TYPES_H

#include "ert_kernel.h"

constexpr int MAX_POINTS = FPGA_MAX_POINTS;
// A slot holds one fish, with its patch and a lane for each of its starts. All lanes walk the trees
// side by side, and share each leaf that several of them reach.
constexpr int SLOTS = FPGA_MAX_FISH;
constexpr int STARTS = FPGA_MAX_PER_FISH;
constexpr int LANES = SLOTS * STARTS;
constexpr int HALVES = 2;
constexpr int HALF_TREES = FPGA_MAX_TREES / HALVES;
constexpr int MAX_LEAF_WORDS = 2 * MAX_POINTS / WORD_BYTES + 1;  // with the check byte
constexpr int POOL_WORDS = 1 + ERT_POOL / 2;  // the stage's scale, then two pixels to a word
constexpr int ROW_WORDS = ERT_PATCH_WIDTH / WORD_BYTES;
constexpr int PLANE_WORDS = ERT_PATCH_HEIGHT * ROW_WORDS;
constexpr int PATCH_WORDS = ERT_PLANES * PLANE_WORDS;
constexpr int SUM_BITS = 17;

using Count = ap_uint<12>;
using Offset = uint32_t;       // in words, from the start of a buffer
using Checksum = uint32_t;     // the sum of every 32 bits
using Point = ap_uint<32>;     // int16 x below int16 y
using Sum = ap_int<SUM_BITS>;  // one column of the leaves, over half of the trees
using LaneSet = uint64_t;

// Each has a parity bit, since the known answers of a call cannot try every cell of their RAMs.
struct PatchWord {
    uint64_t low, high;
    bool parity;
};
struct Pixel {
    int8_t value;
    bool parity;
};

// The first word of `results`.
struct Report {
    fpga_status status;
    Checksum read;     // all but the leaves
    Checksum written;  // all but this word
};

static_assert(ERT_LEAVES == WORD_BYTES, "a word holds one field of every node of a tree");
static_assert(ERT_PATCH_WIDTH % WORD_BYTES == 0, "a row of the patch is whole words");
static_assert(PLANE_WORDS == FPGA_GREY_WORDS, "a grey patch is as large as a plane");
static_assert(LANES * MAX_POINTS * 4 == FPGA_START_WORDS * WORD_BYTES, "a round's starts fit");
static_assert(HALF_TREES * 128 <= 1 << (SUM_BITS - 1), "a Sum holds half a stage's int8 leaves");
static_assert(LANES * (MAX_POINTS + 1) < 1 << 12, "a Count holds every result of a round");
static_assert(LANES <= 64, "a LaneSet has a bit for every lane");

inline Checksum checksum_of(const Word &word) {
#pragma HLS INLINE
    const uint64_t low = word.range(63, 0).to_uint64(), high = word.range(127, 64).to_uint64();
    return Checksum(low) + Checksum(low >> 32) + Checksum(high) + Checksum(high >> 32);
}

template <int BITS>
inline bool parity_of(uint64_t bits) {
#pragma HLS INLINE
    for (int half = BITS / 2; half > 0; half /= 2) {
#pragma HLS UNROLL
        bits ^= bits >> half;
    }
    return bits & 1;
}

// Only wiring in hardware. Going through two machine words keeps the C-simulation quick.
inline void unpack(const Word &word, uint8_t bytes[WORD_BYTES]) {
#pragma HLS INLINE
    const uint64_t low = word.range(63, 0).to_uint64(), high = word.range(127, 64).to_uint64();
    for (int i = 0; i < WORD_BYTES; i++) {
#pragma HLS UNROLL
        bytes[i] = (i < 8 ? low : high) >> (8 * (i % 8));
    }
}

#endif
