/* A body's edge energy before and after a smear, as `edge_energies` in reference_patch.py. */
#include "patch.h"

/* Six pixels beside a row are used; more keep the row itself aligned. */
#define PAD 32
#define MARGIN_PX 2

/* The least and the most x of the polygon's edges in each row. A row outside it has left > right. */
INLINE void spans(const int32_t *polygon, int32_t corners, int32_t *left, int32_t *right) {
    for (int y = 0; y < HEIGHT; y++) left[y] = WIDTH, right[y] = -1;
    for (int32_t corner = 0; corner < corners; corner++) {
        const int32_t *from = polygon + 2 * corner, *to = polygon + 2 * (corner ? corner - 1 : corners - 1);
        const int32_t x = clamp(from[0], 0, WIDTH - 1), y = clamp(from[1], 0, HEIGHT - 1);
        const int32_t across = clamp(to[0], 0, WIDTH - 1) - x, down = clamp(to[1], 0, HEIGHT - 1) - y;
        for (int32_t step = 0; step <= abs(down); step++) {
            const int32_t row = down < 0 ? y - step : y + step, column = x + across * step / most(abs(down), 1);
            left[row] = least(left[row], column), right[row] = most(right[row], column);
        }
    }
}

INLINE void energies(ert_path on, const ert_frame *frame, const int32_t *view, const int32_t *polygon,
                     int32_t corners, int64_t *sums) {
    int32_t lefts[HEIGHT], rights[HEIGHT];
    ALIGNED uint8_t grey[HEIGHT][WIDTH];
    ALIGNED int16_t levels[HEIGHT][WIDTH + 2 * PAD];
    spans(polygon, corners, lefts, rights);
    int top = 0, bottom = HEIGHT - 1;
    while (top < bottom && rights[top] < 0) top++;
    while (top < bottom && rights[bottom] < 0) bottom--;
    const int first = most(top - MARGIN_PX, 0), last = least(bottom + MARGIN_PX, HEIGHT - 1);
    ert_cut_rows(on, frame, view, most(first - 2, 0), least(last + 2, HEIGHT - 1), grey[0]);

    for (int y = first; y <= last; y++) {
        const uint8_t *above2 = grey[most(y - 2, 0)], *above = grey[most(y - 1, 0)];
        const uint8_t *below = grey[least(y + 1, HEIGHT - 1)], *below2 = grey[least(y + 2, HEIGHT - 1)];
        int16_t *level = levels[y] + PAD;
        for (int x = 0; x < WIDTH; x++) {
            level[x] = (int16_t)((uint16_t)(24 * grey[y][x] + 15 * (above[x] + below[x]) + 5 * (above2[x] + below2[x])) >> 3);
        }
        for (int x = 0; x < 8; x++) level[x - 8] = level[0], level[WIDTH + x] = level[WIDTH - 1];
    }
    sums[0] = sums[1] = 0;
    for (int y = first; y <= last; y++) {
        const int nearest = clamp(y, top, bottom);
        const int16_t left = (int16_t)(lefts[nearest] - MARGIN_PX), right = (int16_t)(rights[nearest] + MARGIN_PX);
        const int16_t *level = levels[y] + PAD;
        ALIGNED int16_t slopes[WIDTH], smears[WIDTH];
        for (int16_t x = 0; x < WIDTH; x++) {
            const int16_t *at = level + x, inside = (int16_t)-((x >= left) & (x <= right));
            slopes[x] = (int16_t)(2 * (at[1] - at[-1]) + at[2] - at[-2]) & inside;
            /* In the sum of nine slopes, all but the ends cancel. */
            smears[x] = (int16_t)(at[3] - at[-3] + 3 * (at[4] - at[-4] + at[5] - at[-5]) + at[6] - at[-6]) & inside;
        }
        /* Shifted, so that a row's squares fit in 32 bits. */
        int32_t sharp = 0, smeared = 0;
        for (int x = 0; x < WIDTH; x++) {
            const int16_t slope = (int16_t)(slopes[x] + 1) >> 1, smear = (int16_t)(smears[x] + 4) >> 3;
            sharp += slope * slope, smeared += smear * smear;
        }
        sums[0] += sharp, sums[1] += smeared;
    }
}

FOR_EACH_PATH(energies, (ert_path on, const ert_frame *frame, const int32_t *view, const int32_t *polygon, int32_t corners, int64_t *sums),
              (on, frame, view, polygon, corners, sums))

void ert_edge_energies(ert_path path, const ert_frame *frame, const int32_t *view, const int32_t *polygon,
                       int32_t corners, int64_t *sums) {
    energies_on(path, path, frame, view, polygon, corners, sums);
}
