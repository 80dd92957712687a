/* Cutting with NEON, in plain ARMv8.0. */
#include "cut.h"

#if defined(__aarch64__)
#include <arm_neon.h>

void ert_grey_neon(const uint8_t *upper, const uint8_t *lower, ptrdiff_t ahead, int count, uint8_t *grey) {
    if (count < 16) {
        ert_grey_plain(upper, lower, ahead, count, grey);
        return;
    }
    const uint8x16_t weights[3] = {vdupq_n_u8(15), vdupq_n_u8(75), vdupq_n_u8(38)};
    for (int next = 0; next < count; next += 16) {
        const int x = least(next, count - 16);
        const uint8x16x3_t above = vld3q_u8(upper + 3 * x), below = vld3q_u8(lower + 3 * x);
        uint16x8_t low = vdupq_n_u16(0), high = low;
        for (int channel = 0; channel < 3; channel++) {
            const uint8x16_t mean = vrhaddq_u8(above.val[channel], below.val[channel]);
            low = vmlal_u8(low, vget_low_u8(mean), vget_low_u8(weights[channel]));
            high = vmlal_high_u8(high, mean, weights[channel]);
        }
        vst1q_u8(grey + x, vrshrn_high_n_u16(vrshrn_n_u16(low, 7), high, 7));
    }
}

/* Eight pixels' places on one axis. */
typedef struct {
    int32x4_t low, high, stride;
    uint16x8_t limit;
} cursor;

INLINE cursor cursor_on(axis on, int v) {
    const int32x4_t low = vmlaq_n_s32(vdupq_n_s32(on.origin + on.down * v), (int32x4_t){0, 1, 2, 3}, on.across);
    return (cursor){low, vaddq_s32(low, vdupq_n_s32(4 * on.across)), vdupq_n_s32(8 * on.across),
                    vdupq_n_u16((uint16_t)least(on.limit >> FINE_BITS, UINT16_MAX))};
}

/* With BLEND_BITS fraction bits. Narrowing to unsigned also clamps at 0. */
INLINE uint16x8_t take(cursor *at) {
    const uint16x8_t fine = vqshrun_high_n_s32(vqshrun_n_s32(at->low, FINE_BITS), at->high, FINE_BITS);
    at->low = vaddq_s32(at->low, at->stride), at->high = vaddq_s32(at->high, at->stride);
    return vminq_u16(fine, at->limit);
}

void ert_blend_neon(const uint8_t *part, int32_t stride, axis x, axis y, int v, uint8_t *grey) {
    ALIGNED uint32_t at[WIDTH], squares[WIDTH];
    ALIGNED uint16_t acrosses[WIDTH];
    ALIGNED uint8_t downs[WIDTH];
    cursor along_x = cursor_on(x, v), along_y = cursor_on(y, v);
#pragma GCC unroll 24
    for (int u = 0; u < WIDTH; u += 8) {
        const uint16x8_t fine_x = take(&along_x), fine_y = take(&along_y);
        const uint16x8_t column = vshrq_n_u16(fine_x, BLEND_BITS), row = vshrq_n_u16(fine_y, BLEND_BITS);
        vst1q_u32(at + u, vmlal_n_u16(vshll_n_u16(vget_low_u16(column), 1), vget_low_u16(row), (uint16_t)(2 * stride)));
        vst1q_u32(at + u + 4, vmlal_high_n_u16(vshll_high_n_u16(column, 1), row, (uint16_t)(2 * stride)));
        vst1q_u16(acrosses + u, fine_x), vst1_u8(downs + u, vmovn_u16(fine_y));
    }
    __asm__("" : : "r"(at), "r"(acrosses), "r"(downs) : "memory"); /* or GCC moves them lane by lane */
#pragma GCC unroll 32
    for (int u = 0; u < WIDTH; u++) {
        uint32_t square;
        memcpy(&square, part + at[u], sizeof square);
        __asm__("" : "+r"(square));
        squares[u] = square;
    }
#pragma GCC unroll 4
    for (int u = 0; u < WIDTH; u += 16) {
        const uint8x16x4_t four = vld4q_u8((const uint8_t *)(squares + u));
        const uint8x16_t down = vandq_u8(vld1q_u8(downs + u), vdupq_n_u8((1 << BLEND_BITS) - 1));
        const uint8x16_t up = vsubq_u8(vdupq_n_u8(1 << BLEND_BITS), down);
        uint16x8_t sides[2][2], blended[2];
        for (int side = 0; side < 2; side++) {
            const uint8x16_t above = four.val[2 * side], below = four.val[2 * side + 1];
            sides[0][side] = vmlal_u8(vmull_u8(vget_low_u8(above), vget_low_u8(up)), vget_low_u8(below), vget_low_u8(down));
            sides[1][side] = vmlal_high_u8(vmull_high_u8(above, up), below, down);
        }
        for (int half = 0; half < 2; half++) {
            /* The bits that this product drops cannot reach the rounded result. */
            const uint16x8_t across = vshrq_n_u16(vshlq_n_u16(vld1q_u16(acrosses + u + 8 * half), 16 - BLEND_BITS), 1);
            const int16x8_t rise = vreinterpretq_s16_u16(vsubq_u16(sides[half][1], sides[half][0]));
            blended[half] = vaddq_u16(sides[half][0], vreinterpretq_u16_s16(vqdmulhq_s16(rise, vreinterpretq_s16_u16(across))));
        }
        vst1q_u8(grey + u, vrshrn_high_n_u16(vrshrn_n_u16(blended[0], BLEND_BITS), blended[1], BLEND_BITS));
    }
}
#endif
