/* Cutting with AVX2 and AVX-512. */
#include "cut.h"

#if defined(__x86_64__)
#include <immintrin.h>

/* The weighted sums of eight pixels, from their first 16 bytes and their last 16. */
AVX2 INLINE __m256i weigh(const uint8_t *upper, const uint8_t *lower) {
    const __m256i spread = _mm256_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1,
                                            4, 5, 6, -1, 7, 8, 9, -1, 10, 11, 12, -1, 13, 14, 15, -1);
    const __m256i bytes = _mm256_avg_epu8(_mm256_loadu2_m128i((const void *)(upper + 8), (const void *)upper),
                                          _mm256_loadu2_m128i((const void *)(lower + 8), (const void *)lower));
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_shuffle_epi8(bytes, spread), _mm256_set1_epi32(15 | 75 << 8 | 38 << 16));
    return _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}

/* Stores four vectors of eight sums as bytes, each rounded to its share of 1 << bits. */
AVX2 INLINE void store_bytes(const __m256i *sums, int bits, uint8_t *to) {
    const __m256i share = _mm256_set1_epi16((int16_t)(1 << (15 - bits)));
    const __m256i low = _mm256_mulhrs_epi16(_mm256_packs_epi32(sums[0], sums[1]), share);
    const __m256i high = _mm256_mulhrs_epi16(_mm256_packs_epi32(sums[2], sums[3]), share);
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    _mm256_storeu_si256((void *)to, _mm256_permutevar8x32_epi32(_mm256_packus_epi16(low, high), order));
}

AVX2 void ert_grey_avx2(const uint8_t *upper, const uint8_t *lower, ptrdiff_t ahead, int count, uint8_t *grey) {
    if (count < 32) {
        ert_grey_plain(upper, lower, ahead, count, grey);
        return;
    }
    for (int next = 0; next < count; next += 32) {
        const int x = least(next, count - 32);
        __m256i sums[4];
        for (int half = 0; half < 96; half += 48) fetch(upper + 3 * x + half, ahead), fetch(lower + 3 * x + half, ahead);
        for (int i = 0; i < 4; i++) sums[i] = weigh(upper + 3 * (x + 8 * i), lower + 3 * (x + 8 * i));
        store_bytes(sums, 7, grey + x);
    }
}

AVX2 void ert_blend_avx2(const uint8_t *part, int32_t stride, axis x, axis y, int v, uint8_t *grey) {
    ALIGNED int32_t at[WIDTH];
    ALIGNED uint32_t shares[WIDTH];
    locate_row(stride, x, y, v, at, shares);
    const __m256i downs = _mm256_broadcastsi128_si256(_mm_setr_epi8(2, 2, 2, 2, 6, 6, 6, 6, 10, 10, 10, 10, 14, 14, 14, 14));
    const __m256i acrosses = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 0, 1, 4, 5, 4, 5, 8, 9, 8, 9, 12, 13, 12, 13));
    const __m256i whole_first = _mm256_set1_epi16(1 << BLEND_BITS), whole_left = _mm256_set1_epi32(1 << BLEND_BITS);
    for (int u = 0; u < WIDTH; u += 32) {
        __m256i sums[4];
        for (int i = 0; i < 4; i++) {
            int32_t four[8]; /* plain loads, since many processors gather slowly */
            for (int lane = 0; lane < 8; lane++) memcpy(four + lane, part + 2 * (size_t)(uint32_t)at[u + 8 * i + lane], 4);
            const __m256i squares = _mm256_setr_epi32(four[0], four[1], four[2], four[3], four[4], four[5], four[6], four[7]);
            const __m256i both = _mm256_loadu_si256((const void *)(shares + u + 8 * i));
            const __m256i down = _mm256_abs_epi8(_mm256_sub_epi8(_mm256_shuffle_epi8(both, downs), whole_first));
            const __m256i across = _mm256_abs_epi16(_mm256_sub_epi16(_mm256_shuffle_epi8(both, acrosses), whole_left));
            sums[i] = _mm256_srli_epi32(_mm256_madd_epi16(_mm256_maddubs_epi16(squares, down), across), BLEND_BITS);
        }
        store_bytes(sums, BLEND_BITS, grey + u);
    }
}

AVX512 INLINE __m512i counting(void) { return _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15); }

/* Picks 64 of 192 bytes. */
AVX512 INLINE __m512i picked(const __m512i *bytes, __m512i at) {
    return _mm512_mask_permutexvar_epi8(_mm512_permutex2var_epi8(bytes[0], at, bytes[1]), _mm512_movepi8_mask(at), at, bytes[2]);
}

AVX512 void ert_grey_avx512(const uint8_t *upper, const uint8_t *lower, ptrdiff_t ahead, int count, uint8_t *grey) {
    if (count < 64) {
        ert_grey_avx2(upper, lower, ahead, count, grey);
        return;
    }
    /* The even pixels and the odd ones are worked out apart, each in 16 bits. */
    const __m512i twelves = _mm512_mullo_epi32(counting(), _mm512_set1_epi32(0x0c0c0c0c));
    const __m512i even = _mm512_add_epi8(twelves, _mm512_set1_epi32(0x07060100));
    const __m512i odd = _mm512_add_epi8(twelves, _mm512_set1_epi32(0x0a090403));
    const __m512i reds = _mm512_add_epi8(twelves, _mm512_set1_epi32(0x0b080502));
    const __m512i blue_green = _mm512_set1_epi16(15 | 75 << 8), half = _mm512_set1_epi16(64);
    for (int next = 0; next < count; next += 64) {
        const int x = least(next, count - 64);
        __m512i bytes[3];
        for (int i = 0; i < 3; i++) {
            const int at = 3 * x + 64 * i;
            fetch(upper + at, ahead), fetch(lower + at, ahead);
            bytes[i] = _mm512_avg_epu8(_mm512_loadu_si512(upper + at), _mm512_loadu_si512(lower + at));
        }
        const __m512i red = picked(bytes, reds);
        __m512i sums[2];
        for (int i = 0; i < 2; i++) {
            sums[i] = _mm512_add_epi16(_mm512_maddubs_epi16(picked(bytes, i ? odd : even), blue_green),
                                       _mm512_maddubs_epi16(red, _mm512_set1_epi16((int16_t)(38 << 8 * i))));
            sums[i] = _mm512_add_epi16(sums[i], half);
        }
        _mm512_storeu_si512(grey + x, _mm512_mask_blend_epi8(0xaaaaaaaaaaaaaaaa, _mm512_srli_epi16(sums[0], 7),
                                                             _mm512_add_epi16(sums[1], sums[1])));
    }
}

/* A run of 16 pixels reads at most 25 columns of a few rows, so permutes can do the gathering. */
AVX512 void ert_blend_avx512(const uint8_t *part, int32_t stride, axis x, axis y, int v, uint8_t *grey) {
    const __m512i zero = _mm512_setzero_si512(), fraction = _mm512_set1_epi32((1 << BLEND_BITS) - 1);
    const __m512i steps_x = _mm512_mullo_epi32(counting(), _mm512_set1_epi32(x.across));
    const __m512i steps_y = _mm512_mullo_epi32(counting(), _mm512_set1_epi32(y.across));
    const __m512i twice = _mm512_broadcast_i32x4(_mm_setr_epi8(0, 1, 0, 1, 4, 5, 4, 5, 8, 9, 8, 9, 12, 13, 12, 13));
    const __m512i fourfold = _mm512_broadcast_i32x4(_mm_setr_epi8(0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12));
    const __m512i start_x = _mm512_set1_epi32(x.origin + x.down * v), start_y = _mm512_set1_epi32(y.origin + y.down * v);
    const __m512i limit_x = _mm512_set1_epi32(x.limit), limit_y = _mm512_set1_epi32(y.limit);
    const int rows = rows_read(y, 16);
    ALIGNED int32_t corners[16], offsets[16];
    for (int run = 0; run < 16; run++) {
        const int32_t left = lowest_px(x, x.origin + x.down * v + 16 * run * x.across, 16);
        const int32_t top = lowest_px(y, y.origin + y.down * v + 16 * run * y.across, 16);
        corners[run] = 32 * top + left, offsets[run] = 2 * (top * stride + left);
    }
    __m512i along_x = _mm512_add_epi32(start_x, steps_x), along_y = _mm512_add_epi32(start_y, steps_y);
    for (int run = 0; run < WIDTH / 16; run++) {
        const __m512i fine_x = _mm512_srli_epi32(_mm512_min_epi32(_mm512_max_epi32(along_x, zero), limit_x), FINE_BITS);
        const __m512i fine_y = _mm512_srli_epi32(_mm512_min_epi32(_mm512_max_epi32(along_y, zero), limit_y), FINE_BITS);
        along_x = _mm512_add_epi32(along_x, _mm512_set1_epi32(16 * x.across));
        along_y = _mm512_add_epi32(along_y, _mm512_set1_epi32(16 * y.across));
        /* Each square's left and right half, in a window that is 32 pixels wide. */
        __m512i at = _mm512_add_epi32(_mm512_srli_epi32(_mm512_andnot_si512(fraction, fine_y), 1), _mm512_srli_epi32(fine_x, BLEND_BITS));
        at = _mm512_shuffle_epi8(_mm512_sub_epi32(at, _mm512_set1_epi32(corners[run])), twice);
        at = _mm512_add_epi16(at, _mm512_set1_epi32(1 << 16));
        const uint8_t *window = part + offsets[run];
        __m512i squares = _mm512_permutex2var_epi16(_mm512_loadu_si512(window), at, _mm512_loadu_si512(window + 2 * stride));
        for (int row = 2; row < rows; row++) {
            const __mmask32 is_here = _mm512_cmpge_epu16_mask(at, _mm512_set1_epi16((int16_t)(32 * row)));
            squares = _mm512_mask_permutexvar_epi16(squares, is_here, at, _mm512_loadu_si512(window + 2 * row * stride));
        }
        const __m512i downs = _mm512_shuffle_epi8(_mm512_and_si512(fine_y, fraction), fourfold);
        const __m512i acrosses = _mm512_shuffle_epi8(_mm512_and_si512(fine_x, fraction), twice);
        const __m512i down = _mm512_abs_epi8(_mm512_sub_epi8(downs, _mm512_set1_epi16(1 << BLEND_BITS)));
        const __m512i across = _mm512_abs_epi16(_mm512_sub_epi16(acrosses, _mm512_set1_epi32(1 << BLEND_BITS)));
        const __m512i sums = _mm512_add_epi32(_mm512_madd_epi16(_mm512_maddubs_epi16(squares, down), across),
                                              _mm512_set1_epi32(1 << (2 * BLEND_BITS - 1)));
        _mm_storeu_si128((void *)(grey + 16 * run), _mm512_cvtepi32_epi8(_mm512_srli_epi32(sums, 2 * BLEND_BITS)));
    }
}
#endif
