/* Shared by all that works on a patch's pixels. Most loops are plain, and are written for the
 * compiler to vectorise: it builds them for AVX-512, for AVX2, and for the baseline, which on ARM
 * is NEON. */
#ifndef PATCH_H
#define PATCH_H

#include <stdlib.h>
#include <string.h>

#include "ert_paths.h"

#define WIDTH ERT_PATCH_WIDTH
#define HEIGHT ERT_PATCH_HEIGHT

/* Defines `name`_on(path, ...), which runs the inline function `name` as built for that path. */
#define UNPACKED(...) __VA_ARGS__
#if defined(__x86_64__)
#define FOR_EACH_PATH(name, parameters, arguments)                   \
    AVX512 static void name##_avx512 parameters { name arguments; }  \
    AVX2 static void name##_avx2 parameters { name arguments; }      \
    static void name##_on(ert_path path, UNPACKED parameters) {      \
        if (path == ERT_AVX512) name##_avx512 arguments;             \
        else if (path == ERT_AVX2) name##_avx2 arguments;            \
        else name arguments;                                         \
    }
#else
#define FOR_EACH_PATH(name, parameters, arguments) \
    static void name##_on(ert_path path, UNPACKED parameters) { (void)path, name arguments; }
#endif

INLINE int32_t least(int32_t a, int32_t b) { return a < b ? a : b; }

INLINE int32_t most(int32_t a, int32_t b) { return a > b ? a : b; }

INLINE int32_t clamp(int32_t value, int32_t low, int32_t high) { return least(most(value, low), high); }

/* The rows of the frame that the next patch will be cut from. Memory is slow to give them up, and
 * idle while planes are made, so they are asked for then, one at a time. */
typedef struct {
    const ert_frame *frame;
    int32_t level, next, end; /* two rows for each one of that level */
    ptrdiff_t first_byte, bytes;
} ert_fetcher;

ert_fetcher ert_fetcher_of(const ert_frame *frame, const int32_t *view);

/* Does nothing once all are asked for, or for a fetcher that is all zero. */
void ert_fetch_row(ert_fetcher *fetcher);

void ert_planes_fetching(ert_path path, const uint8_t *grey, int8_t *patch, ert_fetcher *fetcher);

/* As ert_cut, but it writes only the rows from `top` to `bottom`, both included. */
void ert_cut_rows(ert_path path, const ert_frame *frame, const int32_t *view, int top, int bottom, uint8_t *grey);

#endif
