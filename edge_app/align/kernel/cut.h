/* The two hot loops of cutting a patch, once per instruction set. */
#ifndef CUT_H
#define CUT_H

#include "patch.h"

#define BLEND_BITS 6
#define FINE_BITS (ERT_VIEW_BITS - BLEND_BITS)
/* The most pixels that `grey` is given. */
#define RUN_PX 1024

/* One of the frame's axes, at the patch's level. Places on it have VIEW_BITS fraction bits, count
 * from the first pixel of the part that is read, and are held between 0 and `limit`. */
typedef struct {
    int32_t across, down, origin, limit;
    int32_t first, count; /* that part, in pixels */
} axis;

/* In the part, each pixel lies beside the one below it, so that one load gives a square of four.
 * A path may read this many rows and bytes beyond it. */
#define SPARE_ROWS 25
#define SPARE_BYTES 64

/* The mean of two rows, in grey. Those `ahead` bytes further on will be wanted soon. */
typedef void grey_loop(const uint8_t *upper, const uint8_t *lower, ptrdiff_t ahead, int count, uint8_t *grey);
/* Row `v` of the patch, from a part that has `stride` pixels to a row. */
typedef void blend_loop(const uint8_t *part, int32_t stride, axis x, axis y, int v, uint8_t *grey);

grey_loop ert_grey_plain, ert_grey_avx2, ert_grey_avx512, ert_grey_neon;
blend_loop ert_blend_avx2, ert_blend_avx512, ert_blend_neon;

INLINE void fetch(const uint8_t *at, ptrdiff_t ahead) { __builtin_prefetch((const void *)((uintptr_t)at + (uintptr_t)ahead)); }

/* Where each pixel of a row is read, and its fraction across with the fraction down above it. */
INLINE void locate_row(int32_t stride, axis x, axis y, int v, int32_t *restrict at, uint32_t *restrict shares) {
    int32_t along_x = x.origin + x.down * v, along_y = y.origin + y.down * v;
    for (int u = 0; u < WIDTH; u++, along_x += x.across, along_y += y.across) {
        const int32_t fine_x = clamp(along_x, 0, x.limit) >> FINE_BITS, fine_y = clamp(along_y, 0, y.limit) >> FINE_BITS;
        const int32_t fraction = (1 << BLEND_BITS) - 1;
        at[u] = (fine_y >> BLEND_BITS) * stride + (fine_x >> BLEND_BITS);
        shares[u] = (uint32_t)((fine_x & fraction) | (fine_y & fraction) << 16);
    }
}

/* The lowest pixel that a run of the patch reads on this axis, if the run starts at `along`. */
INLINE int32_t lowest_px(axis on, int32_t along, int run) {
    return clamp(along + least(on.across * (run - 1), 0), 0, on.limit) >> ERT_VIEW_BITS;
}

/* The most rows of the part that such a run reads. */
INLINE int rows_read(axis y, int run) { return (abs(y.across) * (run - 1) >> ERT_VIEW_BITS) + 2; }

#endif
