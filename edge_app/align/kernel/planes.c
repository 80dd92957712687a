/* Makes a grey patch's planes. `planes` in reference_patch.py explains the numbers. */
#include "patch.h"

#define CELL 8
#define CELLS_X (WIDTH / CELL)
#define CELLS_Y (HEIGHT / CELL)
#define CONTRAST_FLOOR 48
/* A row's margin. Two pixels are used; more keep the row itself aligned. */
#define PAD 16

INLINE int mirrored(int index, int count) { return index < 0 ? -index : index < count ? index : 2 * count - 2 - index; }

INLINE void mirror_ends(uint16_t *row, int count) {
    row[-1] = row[1], row[-2] = row[2], row[count] = row[count - 2], row[count + 1] = row[count - 3];
}

INLINE uint16_t share_of(uint16_t value, uint16_t share) { return (uint16_t)((uint32_t)value * share >> 16); }

/* A blur of five taps about row[x]. */
INLINE uint16_t blurred(const uint16_t *row, uint16_t middle, uint16_t near, uint16_t far) {
    return (uint16_t)(share_of(row[0], middle) + share_of((uint16_t)(row[-1] + row[1]), near) +
                      share_of((uint16_t)(row[-2] + row[2]), far));
}

/* Integer division, for which there is no vector instruction. Below 2^24, a float's is exact. */
INLINE int32_t divided(int32_t dividend, int32_t divisor) { return (int32_t)((float)dividend / (float)divisor); }

#define FIVE_ROWS(type, plane, y, count)                                                       \
    const type *above2 = plane[mirrored(y - 2, count)], *above = plane[mirrored(y - 1, count)], \
               *below = plane[mirrored(y + 1, count)], *below2 = plane[mirrored(y + 2, count)]
#define DOWN(plane, y, x, middle, near, far) \
    (middle * plane[y][x] + near * (above[x] + below[x]) + far * (above2[x] + below2[x]))

typedef uint16_t cells[CELLS_Y][CELLS_X];
typedef uint16_t bands[CELLS_Y][WIDTH];

/* From the mean of each column in each band of CELL rows to the local mean of each cell. */
INLINE void local_mean(bands columns, cells mean) {
    cells own;
    uint16_t rows[CELLS_Y][CELLS_X + 4];
    for (int y = 0; y < CELLS_Y; y++) {
        for (int x = 0; x < CELLS_X; x++) {
            uint32_t sum = CELL / 2;
            for (int i = 0; i < CELL; i++) sum += columns[y][CELL * x + i];
            own[y][x] = (uint16_t)(sum / CELL);
        }
    }
    for (int y = 0; y < CELLS_Y; y++) {
        FIVE_ROWS(uint16_t, own, y, CELLS_Y);
        for (int x = 0; x < CELLS_X; x++) rows[y][x + 2] = (uint16_t)((DOWN(own, y, x, 88, 62, 22) + 128) >> 8);
        mirror_ends(rows[y] + 2, CELLS_X);
    }
    for (int y = 0; y < CELLS_Y; y++) {
        for (int x = 0; x < CELLS_X; x++) mean[y][x] = (uint16_t)(blurred(rows[y] + 2 + x, 88 << 8, 62 << 8, 22 << 8) + 1);
    }
}

INLINE void widen(cells coarse, bands wide) {
    static const uint16_t rising[CELL] = {1 << 12, 3 << 12, 5 << 12, 7 << 12, 9 << 12, 11 << 12, 13 << 12, 15 << 12};
    for (int y = 0; y < CELLS_Y; y++) {
        uint16_t row[WIDTH + CELL];
        for (int x = 0; x <= CELLS_X; x++) {
            const uint16_t left = coarse[y][x ? x - 1 : 0], right = coarse[y][least(x, CELLS_X - 1)];
#pragma GCC unroll 1
            for (int i = 0; i < CELL; i++) {
                row[CELL * x + i] = (uint16_t)(share_of(left, (uint16_t)-rising[i]) + share_of(right, rising[i]) + 1);
            }
        }
        memcpy(wide[y], row + CELL / 2, sizeof wide[y]);
    }
}

INLINE void row_between(bands wide, int y, uint16_t *restrict row) {
    const int band = (y + CELL / 2) / CELL;
    const uint16_t *upper = wide[band ? band - 1 : 0], *lower = wide[least(band, CELLS_Y - 1)];
    /* Volatile, or the compiler sees the shift in it and no longer the 16-bit multiplication. */
    const int share = (2 * ((y + CELL / 2) % CELL) + 1) << 12;
    const volatile uint16_t shares[2] = {(uint16_t)share, (uint16_t)-share};
    const uint16_t rising = shares[0], falling = shares[1];
    for (int x = 0; x < WIDTH; x++) row[x] = (uint16_t)(share_of(upper[x], falling) + share_of(lower[x], rising) + 1);
}

/* Turns `edges` into their strength for the local contrast, and blurs that into `plane`. */
INLINE void edge_plane(uint16_t edges[HEIGHT][WIDTH], cells contrast, const uint16_t down[3],
                       const uint16_t across[3], int8_t *restrict plane, ert_fetcher *fetcher) {
    ALIGNED bands usual;
    ALIGNED uint16_t padded[CELL][WIDTH + 2 * PAD];
    widen(contrast, usual);
    for (int y = 0; y < HEIGHT; y++) {
        if (y % 2) ert_fetch_row(fetcher);
        row_between(usual, y, padded[0]);
        for (int x = 0; x < WIDTH; x++) edges[y][x] = (uint16_t)divided(330 * edges[y][x], (uint16_t)(edges[y][x] + padded[0][x]));
    }
    for (int top = 0; top < HEIGHT; top += CELL) {
        for (int y = top; y < top + CELL; y++) {
            uint16_t *row = padded[y - top] + PAD;
            FIVE_ROWS(uint16_t, edges, y, HEIGHT);
            for (int x = 0; x < WIDTH; x++) row[x] = (uint16_t)DOWN(edges, y, x, down[0], down[1], down[2]);
            mirror_ends(row, WIDTH);
        }
        for (int y = 0; y < CELL; y++, plane += WIDTH) {
            for (int x = 0; x < WIDTH; x++) {
                const uint16_t strength = (uint16_t)(blurred(padded[y] + PAD + x, across[0], across[1], across[2]) + 32) >> 6;
                plane[x] = (int8_t)((strength < 255 ? strength : 255) - 128);
            }
        }
    }
}

INLINE void planes(const uint8_t (*grey)[WIDTH], int8_t *restrict patch, ert_fetcher *fetcher) {
    ALIGNED uint16_t level[HEIGHT][WIDTH + 2 * PAD], along[HEIGHT][WIDTH], across[HEIGHT][WIDTH];
    ALIGNED uint16_t padded[CELL][WIDTH + 2 * PAD];
    ALIGNED bands sums[3] = {0}, wide[2];
    cells means[3], spread;

    for (int top = 0; top < HEIGHT; top += CELL) {
        for (int y = top; y < top + CELL; y++) {
            uint16_t *row = padded[y - top] + PAD;
            if (y % 2) ert_fetch_row(fetcher);
            FIVE_ROWS(uint8_t, grey, y, HEIGHT);
            for (int x = 0; x < WIDTH; x++) row[x] = (uint16_t)DOWN(grey, y, x, 114, 61, 10) >> 1;
            mirror_ends(row, WIDTH);
        }
        for (int y = top; y < top + CELL; y++) {
            for (int x = PAD; x < WIDTH + PAD; x++) level[y][x] = (uint16_t)(blurred(padded[y - top] + x, 29152, 15724, 2468) + 3) >> 2;
            mirror_ends(level[y] + PAD, WIDTH);
        }
    }
    for (int y = 0; y < HEIGHT; y++) {
        if (y % 2) ert_fetch_row(fetcher);
        const uint16_t *up = level[mirrored(y - 1, HEIGHT)] + PAD, *here = level[y] + PAD, *down = level[mirrored(y + 1, HEIGHT)] + PAD;
#pragma GCC ivdep
        for (int x = 0; x < WIDTH; x++) {
            const int16_t falling = (int16_t)(down[x + 1] - up[x - 1]), rising = (int16_t)(up[x + 1] - down[x - 1]);
            const int16_t dy = (int16_t)(falling - rising + 2 * (down[x] - up[x]));
            const int16_t dx = (int16_t)(falling + rising + 2 * (here[x + 1] - here[x - 1]));
            along[y][x] = (uint16_t)abs(dy), across[y][x] = (uint16_t)abs(dx);
            sums[0][y / CELL][x] += (uint16_t)(here[x] + CELL / 2) / CELL;
            sums[1][y / CELL][x] += (uint16_t)(along[y][x] + CELL / 2) / CELL;
            sums[2][y / CELL][x] += (uint16_t)(across[y][x] + CELL / 2) / CELL;
        }
    }
    for (int plane = 0; plane < 3; plane++) local_mean(sums[plane], means[plane]);
    for (int y = 0; y < CELLS_Y; y++) {
        for (int x = 0; x < CELLS_X; x++) {
            spread[y][x] = (uint16_t)((means[1][y][x] + means[2][y][x] + 2 * CONTRAST_FLOOR) * 115 >> 8);
            for (int plane = 1; plane < 3; plane++) means[plane][y][x] = (uint16_t)((means[plane][y][x] + CONTRAST_FLOOR) * 3 >> 1);
        }
    }
    widen(means[0], wide[0]), widen(spread, wide[1]);
    for (int y = 0; y < HEIGHT; y++) {
        if (y % 2) ert_fetch_row(fetcher);
        row_between(wide[0], y, padded[0]), row_between(wide[1], y, padded[1]);
        for (int x = 0; x < WIDTH; x++) {
            const int16_t detail = (int16_t)(level[y][x + PAD] - padded[0][x]);
            patch[y * WIDTH + x] = (int8_t)divided(128 * detail, (uint16_t)(abs(detail) + padded[1][x]));
        }
    }
    edge_plane(along, means[1], (const uint16_t[]){48, 22, 2}, (const uint16_t[]){12762, 10218, 5246}, patch + HEIGHT * WIDTH, fetcher);
    edge_plane(across, means[2], (const uint16_t[]){31, 23, 10}, (const uint16_t[]){13948, 10376, 4270}, patch + 2 * HEIGHT * WIDTH, fetcher);
}

FOR_EACH_PATH(planes, (const uint8_t *grey, int8_t *patch, ert_fetcher *fetcher), ((const void *)grey, patch, fetcher))

void ert_planes_fetching(ert_path path, const uint8_t *grey, int8_t *patch, ert_fetcher *fetcher) {
    planes_on(path, grey, patch, fetcher);
}

void ert_planes(ert_path path, const uint8_t *grey, int8_t *patch) { planes_on(path, grey, patch, &(ert_fetcher){0}); }
