/* Cuts a grey patch out of a frame, as `cut` in reference_patch.py does. */
#include "cut.h"

#define ONE (1 << ERT_VIEW_BITS)
/* A patch spans at most hypot(1.5 * WIDTH, 2.5 * HEIGHT) pixels of its level. */
#define PART_SIDE 384
#define ROWS_AHEAD 3

void ert_grey_plain(const uint8_t *upper, const uint8_t *lower, ptrdiff_t ahead, int count, uint8_t *restrict grey) {
    ALIGNED uint8_t mean[3 * RUN_PX];
    (void)ahead;
    for (int x = 0; x < 3 * count; x++) mean[x] = (uint8_t)((upper[x] + lower[x] + 1) >> 1);
    for (int x = 0; x < count; x++) {
        grey[x] = (uint8_t)((uint16_t)(15 * mean[3 * x] + 75 * mean[3 * x + 1] + 38 * mean[3 * x + 2] + 64) >> 7);
    }
}

static void blend_plain(const uint8_t *part, int32_t stride, axis x, axis y, int v, uint8_t *restrict grey) {
    ALIGNED int32_t at[WIDTH];
    ALIGNED uint32_t shares[WIDTH], squares[WIDTH];
    locate_row(stride, x, y, v, at, shares);
#pragma GCC unroll 8
    for (int u = 0; u < WIDTH; u++) memcpy(squares + u, part + 2 * (size_t)at[u], 4);
    for (int u = 0; u < WIDTH; u++) {
        const uint32_t across = shares[u] & 0xffff, down = shares[u] >> 16, whole = 1 << BLEND_BITS;
        const uint32_t sides = (squares[u] & 0xff00ff) * (whole - down) + (squares[u] >> 8 & 0xff00ff) * down;
        const uint32_t sum = (sides & 0xffff) * (whole - across) + (sides >> 16) * across;
        grey[u] = (uint8_t)((sum + whole * whole / 2) >> 2 * BLEND_BITS);
    }
}

typedef struct {
    grey_loop *grey;
    blend_loop *blend;
} cut_loops;

static cut_loops loops_of(ert_path path) {
    switch (path) {
#if defined(__x86_64__)
    case ERT_AVX2: return (cut_loops){ert_grey_avx2, ert_blend_avx2};
    case ERT_AVX512: return (cut_loops){ert_grey_avx512, ert_blend_avx512};
#elif defined(__aarch64__)
    case ERT_NEON: return (cut_loops){ert_grey_neon, ert_blend_neon};
#endif
    default: return (cut_loops){ert_grey_plain, blend_plain};
    }
}

/* One of the two rows of the frame that stand for a row of its level. */
INLINE const uint8_t *frame_row(const ert_frame *frame, int level, int32_t row, int is_lower) {
    const int32_t side = 1 << level, y = (row << level) + (is_lower ? side - 1 - side / 4 : side / 4);
    return frame->pixels + least(y, frame->height - 1) * frame->row_bytes;
}

INLINE void mean_row(const uint8_t *upper, const uint8_t *lower, ptrdiff_t ahead, int count, uint8_t *restrict grey) {
    for (int x = 0; x < count; x += 64) fetch(upper + x, ahead), fetch(lower + x, ahead);
    for (int x = 0; x < count; x++) grey[x] = (uint8_t)((upper[x] + lower[x] + 1) >> 1);
}

INLINE void halve(const uint8_t *restrict wide, int count, uint8_t *restrict narrow) {
    for (int run = 0; run < count; run += 64, wide += 128, narrow += 64) { /* whole vectors */
        for (int x = 0; x < 64; x++) narrow[x] = (uint8_t)((wide[2 * x] + wide[2 * x + 1] + 1) >> 1);
    }
}

/* `count` grey pixels of one row of the frame after it has been halved `level` times. */
INLINE void level_row(cut_loops loops, const ert_frame *frame, int level, int32_t row, int32_t first,
                      int32_t count, uint8_t greys[2][RUN_PX], uint8_t *out) {
    for (int32_t done = 0; done < count; done += RUN_PX >> level) {
        const int cells = least(count - done, RUN_PX >> level), left = (first + done) << level;
        const int inside = least(cells << level, frame->width - left);
        const uint8_t *upper = frame_row(frame, level, row, 0) + frame->channels * left;
        const uint8_t *lower = frame_row(frame, level, row, 1) + frame->channels * left;
        const ptrdiff_t ahead = frame_row(frame, level, row + ROWS_AHEAD, 0) + frame->channels * left - upper;
        uint8_t *grey = level ? greys[level & 1] : out;
        if (frame->channels == 1) mean_row(upper, lower, ahead, inside, grey);
        else loops.grey(upper, lower, ahead, inside, grey);
        if (inside < cells << level) memset(grey + inside, grey[inside - 1], (size_t)((cells << level) - inside));
        for (int halved = level - 1; halved >= 0; halved--) {
            halve(greys[~halved & 1], cells << halved, halved ? greys[halved & 1] : out + done);
        }
    }
}

INLINE axis axis_of(const int32_t *terms, int level, int32_t side_px, int top, int bottom) {
    const int32_t last = least((side_px - 1) >> level, ERT_ORIGIN_LIMIT / ONE);
    const int32_t across = terms[0] >> level, down = terms[1] >> level;
    const int32_t origin = ((terms[2] + ONE / 2) >> level) - ONE / 2;
    const int32_t low = origin + least(across * (WIDTH - 1), 0) + least(down * top, down * bottom);
    const int32_t high = low + abs(across) * (WIDTH - 1) + abs(down) * (bottom - top);
    const int32_t first = clamp(low, 0, last * ONE) >> ERT_VIEW_BITS;
    const int32_t count = least((clamp(high, 0, last * ONE) >> ERT_VIEW_BITS) + 1, last) - first + 1;
    return (axis){across, down, origin - first * ONE, (last - first) * ONE, first, count};
}

INLINE int is_too_long(int64_t x, int64_t y, int64_t longest) { return x * x + y * y > longest * longest; }

/* What a view's rows from `top` to `bottom` cover. Gives the level. */
INLINE int cover(const ert_frame *frame, const int32_t *view, int top, int bottom, axis *x, axis *y) {
    int32_t terms[6];
    for (int i = 0; i < 6; i++) {
        const int32_t limit = i % 3 == 2 ? ERT_ORIGIN_LIMIT : ERT_STEP_LIMIT;
        terms[i] = clamp(view[i], -limit, limit);
    }
    int level = 0;
    while (is_too_long(terms[0], terms[3], 3 * ONE / 2 << level) || is_too_long(terms[1], terms[4], 5 * ONE / 2 << level)) level++;
    *x = axis_of(terms, level, frame->width, top, bottom), *y = axis_of(terms + 3, level, frame->height, top, bottom);
    return level;
}

ert_fetcher ert_fetcher_of(const ert_frame *frame, const int32_t *view) {
    axis x, y;
    const int level = cover(frame, view, 0, HEIGHT - 1, &x, &y);
    const ptrdiff_t cell_bytes = frame->channels << level;
    return (ert_fetcher){frame, level, 2 * y.first, 2 * (y.first + y.count), x.first * cell_bytes, x.count * cell_bytes};
}

void ert_fetch_row(ert_fetcher *fetcher) {
    if (fetcher->next >= fetcher->end) return;
    const uint8_t *row = frame_row(fetcher->frame, fetcher->level, fetcher->next / 2, fetcher->next % 2);
    for (ptrdiff_t at = 0; at < fetcher->bytes; at += 64) {
        __builtin_prefetch((const void *)((uintptr_t)row + (uintptr_t)(fetcher->first_byte + at)), 0, 2);
    }
    fetcher->next += fetcher->level ? 1 : 2;
}

INLINE void cut(cut_loops loops, const ert_frame *frame, const int32_t *view, int top, int bottom, uint8_t *grey) {
    axis x, y;
    const int level = cover(frame, view, top, bottom, &x, &y);
    ALIGNED uint8_t part[2 * PART_SIDE * (PART_SIDE + SPARE_ROWS) + SPARE_BYTES];
    ALIGNED uint8_t rows[2][PART_SIDE + 64] = {0}, greys[2][RUN_PX] = {0};
    const int32_t stride = (x.count + 64) & ~63;
    level_row(loops, frame, level, y.first, x.first, x.count, greys, rows[0]);
    for (int32_t row = 0; row < y.count; row++) {
        uint8_t *upper = rows[row & 1], *lower = rows[~row & 1], *to = part + 2 * row * stride;
        if (row + 1 < y.count) level_row(loops, frame, level, y.first + row + 1, x.first, x.count, greys, lower);
        for (int32_t i = 0; i < stride; i++) to[2 * i] = upper[i], to[2 * i + 1] = lower[i];
    }
    for (int v = top; v <= bottom; v++) loops.blend(part, stride, x, y, v, grey + v * WIDTH);
}

FOR_EACH_PATH(cut, (cut_loops loops, const ert_frame *frame, const int32_t *view, int top, int bottom, uint8_t *grey),
              (loops, frame, view, top, bottom, grey))

void ert_cut_rows(ert_path path, const ert_frame *frame, const int32_t *view, int top, int bottom, uint8_t *grey) {
    cut_on(path, loops_of(path), frame, view, top, bottom, grey);
}

void ert_cut(ert_path path, const ert_frame *frame, const int32_t *view, uint8_t *grey) {
    ert_cut_rows(path, frame, view, 0, HEIGHT - 1, grey);
}
