/* AVX2 loops, and those that gain from AVX-512. Each function carries its own target, so the
 * library still loads without either. */
#include "ert_paths.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <string.h>

#define TABLES (ERT_POOL / 16)
#define RUN_BLOCKS 16

AVX2 static inline __m256i load(const void *from) { return _mm256_loadu_si256(from); }

/* One coordinate of eight pooled pixels, in whole pixels on the patch. */
AVX2 static inline __m256i coordinate(__m256i anchor, __m256i turned, int side) {
    turned = _mm256_add_epi32(turned, _mm256_set1_epi32(1 << (ERT_TURN_BITS - 1)));
    __m256i fixed = _mm256_add_epi32(anchor, _mm256_srai_epi32(turned, ERT_TURN_BITS));
    fixed = _mm256_add_epi32(fixed, _mm256_set1_epi32(1 << (ERT_SHAPE_BITS - 1)));
    fixed = _mm256_max_epi32(_mm256_srai_epi32(fixed, ERT_SHAPE_BITS), _mm256_setzero_si256());
    return _mm256_min_epi32(fixed, _mm256_set1_epi32(side - 1));
}

AVX2 static inline __m256i int16_pair(int32_t low, int32_t high) {
    return _mm256_unpacklo_epi16(_mm256_set1_epi16((int16_t)low), _mm256_set1_epi16((int16_t)high));
}

/* Left to the compiler, each pixel would go through a vector's lanes twice. */
__attribute__((noinline, optimize("no-tree-vectorize")))
static void gather(const int8_t *patch, const uint32_t *addresses, int8_t *pixels) {
#pragma GCC unroll 16
    for (size_t i = 0; i < ERT_POOL; i++) pixels[i] = patch[addresses[i]];
}

AVX2 static void sample(const ert_forests *forests, size_t stage, const int8_t *patch,
                        const int16_t *shape, ert_turn turn, int8_t *pixels) {
    const uint8_t *anchors = forests->anchors + stage * ERT_POOL;
    const uint8_t *planes = forests->planes + stage * ERT_POOL;
    const int16_t *dx = forests->offsets + stage * 2 * ERT_POOL, *dy = dx + ERT_POOL;
    const __m256i to_x = int16_pair(turn.cos, -turn.sin), to_y = int16_pair(turn.sin, turn.cos);
    ALIGNED uint32_t slots[ERT_POOL]; /* first each pixel's anchor as an (x, y) pair, then its address */

    for (size_t i = 0; i < ERT_POOL; i++) memcpy(slots + i, shape + 2 * anchors[i], sizeof *slots);
    for (size_t i = 0; i < ERT_POOL; i += 8) {
        const __m128i xs = _mm_loadu_si128((const void *)(dx + i));
        const __m128i ys = _mm_loadu_si128((const void *)(dy + i));
        const __m256i offset = _mm256_set_m128i(_mm_unpackhi_epi16(xs, ys), _mm_unpacklo_epi16(xs, ys));
        const __m256i anchor = load(slots + i);
        const __m256i x = coordinate(_mm256_srai_epi32(_mm256_slli_epi32(anchor, 16), 16),
                                     _mm256_madd_epi16(offset, to_x), ERT_PATCH_WIDTH);
        const __m256i y = coordinate(_mm256_srai_epi32(anchor, 16),
                                     _mm256_madd_epi16(offset, to_y), ERT_PATCH_HEIGHT);
        const __m256i plane = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)(planes + i)));
        const __m256i row = _mm256_add_epi32(y, _mm256_madd_epi16(plane, _mm256_set1_epi32(ERT_PATCH_HEIGHT)));
        const __m256i address = _mm256_add_epi32(x, _mm256_madd_epi16(row, _mm256_set1_epi32(ERT_PATCH_WIDTH)));
        _mm256_storeu_si256((void *)(slots + i), address);
    }
    gather(patch, slots, pixels);
}

/* Look 32 bytes up in a table of 256. A shuffle reads 16 entries and gives 0 for a negative
 * index, so as the index counts down by 16 it picks from every slice up to its own; each slice
 * is stored XORed with the one before, and all but its own cancel. */
AVX2 static inline __m256i look_up(const __m256i *tables, __m256i index) {
    __m256i within = _mm256_and_si256(index, _mm256_set1_epi8(0x7f));
    __m256i low = _mm256_setzero_si256(), high = low;
#pragma GCC unroll 8
    for (int slice = 0; slice < TABLES / 2; slice++) {
        low = _mm256_xor_si256(low, _mm256_shuffle_epi8(tables[slice], within));
        high = _mm256_xor_si256(high, _mm256_shuffle_epi8(tables[TABLES / 2 + slice], within));
        within = _mm256_sub_epi8(within, _mm256_set1_epi8(16));
    }
    return _mm256_blendv_epi8(low, high, index);
}

/* One field of the node that each tree has reached on this level, given the turns so far. */
AVX2 static inline __m256i field_at(const ert_split *splits, size_t field, const __m256i *went_right,
                                    const int level) {
    const ert_split *nodes = splits + (1 << level) - 1;
    __m256i choices[ERT_LEAVES / 2];
#pragma GCC unroll 8
    for (int node = 0; node < 1 << level; node++) choices[node] = load((const char *)(nodes + node) + field);
#pragma GCC unroll 4
    for (int turn = level - 1; turn >= 0; turn--) {
#pragma GCC unroll 4
        for (int node = 0; node < 1 << turn; node++) {
            choices[node] = _mm256_blendv_epi8(choices[2 * node], choices[2 * node + 1], went_right[turn]);
        }
    }
    return choices[0];
}

AVX2 static void walk(const ert_split *splits, size_t blocks, const int8_t *pixels, uint8_t *reached) {
    __m256i tables[TABLES], before = _mm256_setzero_si256();
    for (int slice = 0; slice < TABLES; slice++) {
        const __m256i now = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(pixels + 16 * slice)));
        tables[slice] = slice % (TABLES / 2) ? _mm256_xor_si256(now, before) : now;
        before = now;
    }
    for (; blocks; blocks--, splits += ERT_SPLITS, reached += ERT_BLOCK_TREES) {
        __m256i went_right[ERT_LEVELS], leaf = _mm256_setzero_si256();
#pragma GCC unroll 4
        for (int level = 0; level < ERT_LEVELS; level++) {
            const __m256i first = look_up(tables, field_at(splits, offsetof(ert_split, first), went_right, level));
            const __m256i second = look_up(tables, field_at(splits, offsetof(ert_split, second), went_right, level));
            const __m256i threshold = field_at(splits, offsetof(ert_split, threshold), went_right, level);
            /* Saturation cannot change the outcome, because no threshold exceeds 126. */
            went_right[level] = _mm256_cmpgt_epi8(_mm256_subs_epi8(first, second), threshold);
            leaf = _mm256_sub_epi8(_mm256_add_epi8(leaf, leaf), went_right[level]);
        }
        _mm256_storeu_si256((void *)reached, leaf);
    }
}

AVX2 static void add(const int8_t *leaves, size_t trees, size_t columns, const uint8_t *reached,
                     int32_t *sums) {
    if (columns < ERT_CHUNK) {
        ert_add_portable(leaves, trees, columns, reached, sums);
        return;
    }
    int16_t partial[2 * ERT_MAX_POINTS];
    for (size_t first = 0; first < columns; first += ERT_SWEEP_CHUNKS * ERT_CHUNK) {
        __m256i totals[ERT_SWEEP_CHUNKS] = {0};
        for (size_t tree = 0; tree < trees; tree++) {
            const int8_t *leaf = leaves + (tree * ERT_LEAVES + reached[tree]) * columns;
            for (size_t chunk = 0; chunk < ERT_SWEEP_CHUNKS; chunk++) {
                const __m128i values = _mm_loadu_si128((const void *)(leaf + ert_chunk_start(first, chunk, columns)));
                totals[chunk] = _mm256_add_epi16(totals[chunk], _mm256_cvtepi8_epi16(values));
            }
        }
        for (size_t chunk = 0; chunk < ERT_SWEEP_CHUNKS; chunk++) {
            _mm256_storeu_si256((void *)(partial + ert_chunk_start(first, chunk, columns)), totals[chunk]);
        }
    }
    for (size_t column = 0; column < columns; column++) sums[column] += partial[column];
}

AVX512 INLINE __m512i coordinate_512(__m512i anchor, __m512i turned, int side) {
    /* Both roundings at once: the second's half is a whole number of the first's steps. */
    const __m512i halves = _mm512_set1_epi32((1 << (ERT_TURN_BITS - 1)) + (1 << (ERT_TURN_BITS + ERT_SHAPE_BITS - 1)));
    const __m512i fixed = _mm512_add_epi32(anchor, _mm512_srai_epi32(_mm512_add_epi32(turned, halves), ERT_TURN_BITS));
    return _mm512_min_epi32(_mm512_max_epi32(_mm512_srai_epi32(fixed, ERT_SHAPE_BITS), _mm512_setzero_si512()), _mm512_set1_epi32(side - 1));
}

/* Two vectors hold a shape of up to 32 points, so one permute finds 16 anchors. */
AVX512 static void sample_512(const ert_forests *forests, size_t stage, const int8_t *patch,
                              const int16_t *shape, ert_turn turn, int8_t *pixels) {
    if (forests->points > 32) {
        sample(forests, stage, patch, shape, turn, pixels);
        return;
    }
    const uint8_t *anchors = forests->anchors + stage * ERT_POOL;
    const uint8_t *planes = forests->planes + stage * ERT_POOL;
    const int16_t *dx = forests->offsets + stage * 2 * ERT_POOL, *dy = dx + ERT_POOL;
    const uint32_t present = (uint32_t)(((uint64_t)1 << forests->points) - 1);
    const __m512i low = _mm512_maskz_loadu_epi32((__mmask16)present, shape);
    const __m512i high = _mm512_maskz_loadu_epi32((__mmask16)(present >> 16), shape + 32);
    const __m512i to_x = _mm512_broadcast_i32x8(int16_pair(turn.cos, -turn.sin));
    const __m512i to_y = _mm512_broadcast_i32x8(int16_pair(turn.sin, turn.cos));
    ALIGNED uint32_t addresses[ERT_POOL];
    for (size_t i = 0; i < ERT_POOL; i += 16) {
        const __m512i offset = _mm512_or_si512(_mm512_cvtepu16_epi32(load(dx + i)), _mm512_slli_epi32(_mm512_cvtepu16_epi32(load(dy + i)), 16));
        const __m512i anchor = _mm512_permutex2var_epi32(low, _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)(anchors + i))), high);
        const __m512i x = coordinate_512(_mm512_madd_epi16(anchor, _mm512_set1_epi32(1)), _mm512_madd_epi16(offset, to_x), ERT_PATCH_WIDTH);
        const __m512i y = coordinate_512(_mm512_srai_epi32(anchor, 16), _mm512_madd_epi16(offset, to_y), ERT_PATCH_HEIGHT);
        const __m512i plane = _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)(planes + i)));
        const __m512i row = _mm512_add_epi32(y, _mm512_madd_epi16(plane, _mm512_set1_epi32(ERT_PATCH_HEIGHT)));
        _mm512_store_si512(addresses + i, _mm512_add_epi32(x, _mm512_madd_epi16(row, _mm512_set1_epi32(ERT_PATCH_WIDTH))));
    }
    gather(patch, addresses, pixels);
}

/* Two permutes look up a node's first and second pixels, which lie side by side, for 32 trees. */
AVX512 static void walk_512(const ert_split *splits, size_t blocks, const int8_t *pixels, uint8_t *reached) {
    __m512i tables[4];
    for (int slice = 0; slice < 4; slice++) tables[slice] = _mm512_loadu_si512(pixels + 64 * slice);
    for (size_t first = 0; first < blocks; first += RUN_BLOCKS) {
        /* Levels outermost, since each waits for the one before and the blocks wait for nothing. */
        const size_t count = blocks - first < RUN_BLOCKS ? blocks - first : RUN_BLOCKS;
        __mmask64 went_right[RUN_BLOCKS][ERT_LEVELS];
#pragma GCC unroll 4
        for (int level = 0; level < ERT_LEVELS; level++) {
            for (size_t block = 0; block < count; block++) {
                const ert_split *nodes = splits + (first + block) * ERT_SPLITS + (1 << level) - 1;
                __m512i pairs[ERT_LEAVES / 2];
                __m256i thresholds[ERT_LEAVES / 2];
#pragma GCC unroll 8
                for (int node = 0; node < 1 << level; node++) {
                    pairs[node] = _mm512_loadu_si512(nodes + node), thresholds[node] = load(nodes[node].threshold);
                }
#pragma GCC unroll 4
                for (int turn = level - 1; turn >= 0; turn--) {
                    const __mmask64 right = went_right[block][turn];
#pragma GCC unroll 4
                    for (int node = 0; node < 1 << turn; node++) {
                        pairs[node] = _mm512_mask_blend_epi8(right, pairs[2 * node], pairs[2 * node + 1]);
                        thresholds[node] = _mm256_mask_blend_epi8((__mmask32)right, thresholds[2 * node], thresholds[2 * node + 1]);
                    }
                }
                const __m512i both = _mm512_mask_blend_epi8(_mm512_movepi8_mask(pairs[0]),
                                                            _mm512_permutex2var_epi8(tables[0], pairs[0], tables[1]),
                                                            _mm512_permutex2var_epi8(tables[2], pairs[0], tables[3]));
                const __m256i difference = _mm256_subs_epi8(_mm512_castsi512_si256(both), _mm512_extracti64x4_epi64(both, 1));
                const __mmask32 right = _mm256_cmpgt_epi8_mask(difference, thresholds[0]);
                uint8_t *leaves = reached + (first + block) * ERT_BLOCK_TREES;
                const __m256i leaf = level ? load(leaves) : _mm256_setzero_si256();
                _mm256_storeu_si256((void *)leaves, _mm256_sub_epi8(_mm256_add_epi8(leaf, leaf), _mm256_movm_epi8(right)));
                went_right[block][level] = _mm512_kunpackd(right, right);
            }
        }
    }
}

const ert_loops ert_avx2_loops = {sample, walk, add}, ert_avx512_loops = {sample_512, walk_512, add};
#endif
