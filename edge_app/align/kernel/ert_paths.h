/* The three hot loops of a stage, once per instruction set. */
#ifndef ERT_PATHS_H
#define ERT_PATHS_H

#include <stddef.h>
#include <stdint.h>

#include "ert.h"

#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512vbmi,avx512vl,avx512bw,avx512dq,prefer-vector-width=512")))
#define INLINE static inline __attribute__((always_inline))
#define ALIGNED _Alignas(64)

/* 256 int8 leaves cannot overflow an int16 lane. */
#define ERT_TREES_PER_FLUSH 256
/* The vector paths add 48 columns per sweep over the trees: an 18-point leaf in one go. */
#define ERT_CHUNK 16
#define ERT_SWEEP_CHUNKS 3

typedef struct {
    int32_t cos, sin;
} ert_turn;

typedef struct {
    void (*sample)(const ert_forests *forests, size_t stage, const int8_t *patch,
                   const int16_t *shape, ert_turn turn, int8_t *pixels);
    /* Writes whole blocks of leaf numbers. */
    void (*walk)(const ert_split *splits, size_t blocks, const int8_t *pixels, uint8_t *reached);
    /* Adds at most ERT_TREES_PER_FLUSH trees' leaves to sums. */
    void (*add)(const int8_t *leaves, size_t trees, size_t columns, const uint8_t *reached,
                int32_t *sums);
} ert_loops;

extern const ert_loops ert_avx2_loops, ert_avx512_loops, ert_neon_loops;

void ert_add_portable(const int8_t *leaves, size_t trees, size_t columns, const uint8_t *reached,
                      int32_t *sums);

/* Where a sweep's chunk starts. The last ones overlap rather than read past the leaf. */
static inline size_t ert_chunk_start(size_t first_column, size_t chunk, size_t columns) {
    const size_t start = first_column + chunk * ERT_CHUNK;
    return start + ERT_CHUNK <= columns ? start : columns - ERT_CHUNK;
}

#endif
