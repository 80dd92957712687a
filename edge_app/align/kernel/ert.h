/* The integer ERT cascade. edge_app/align/reference.py defines the arithmetic, and
 * edge_app/align/cascade.py the limits, which the caller must have checked.
 * cffi reads this file as it is, so it holds only declarations and plain numbers, and
 * whoever includes it includes <stdint.h> first. */

#define ERT_SHAPE_BITS 6
#define ERT_TURN_BITS 12
#define ERT_WEIGHT_BITS 22
#define ERT_LEAF_SCALE_BITS 12
#define ERT_COORDINATE_LIMIT 16383
#define ERT_TURN_LIMIT 16384
#define ERT_POOL 256
#define ERT_LEVELS 4
#define ERT_LEAVES 16
#define ERT_SPLITS 15
#define ERT_PLANES 3
#define ERT_PATCH_HEIGHT 96
#define ERT_PATCH_WIDTH 192
#define ERT_MAX_POINTS 128
#define ERT_MAX_TREES 2048
#define ERT_BLOCK_TREES 32

/* One node of 32 neighbouring trees, so that one vector holds a field of them all. */
typedef struct {
    uint8_t first[ERT_BLOCK_TREES];
    uint8_t second[ERT_BLOCK_TREES];
    int8_t threshold[ERT_BLOCK_TREES];
} ert_split;

typedef struct {
    int32_t points, stages, trees, columns;
    const int16_t *mean;     /* [points][2] */
    const int32_t *weights;  /* [points][2] */
    const uint8_t *anchors;  /* [stages][POOL] */
    const uint8_t *planes;   /* [stages][POOL] */
    const int16_t *offsets;  /* [stages][2][POOL] */
    const ert_split *splits; /* [stages][trees / BLOCK_TREES, rounded up][SPLITS] */
    const int8_t *leaves;    /* [stages][trees][LEAVES][columns] */
    const uint16_t *scales;  /* [stages] */
} ert_forests;

typedef enum { ERT_PORTABLE, ERT_AVX2, ERT_NEON, ERT_AVX512 } ert_path;

/* The fastest path that this processor runs. It also runs ERT_PORTABLE, and ERT_AVX2 if it runs
 * ERT_AVX512. Any other is invalid. */
ert_path ert_best_path(void);

/* Move each of shapes[fish][per_fish][points][2], in place, onto its fish's patch. */
void ert_align(const ert_forests *forests, ert_path path, const int8_t *patches, int32_t fish,
               int32_t per_fish, int16_t *shapes);

/* Write each shape's verdicts[fish][per_fish]: the scaled leaves of one-column forests, summed. */
void ert_judge(const ert_forests *forests, ert_path path, const int8_t *patches, int32_t fish,
               int32_t per_fish, const int16_t *shapes, int32_t *verdicts);

/* Cutting patches. edge_app/align/reference_patch.py defines the arithmetic. */

#define ERT_VIEW_BITS 14
#define ERT_STEP_LIMIT 1048576
#define ERT_ORIGIN_LIMIT 1073741824
#define ERT_GROUP 8
#define ERT_MAX_STARTS 16

/* It has at least one pixel, of 3 channels (blue, green and red) or of 1. */
typedef struct {
    const uint8_t *pixels;
    int64_t row_bytes;
    int32_t width, height, channels;
} ert_frame;

/* A view is int32 [2][3]: the matrix from patch to frame, with VIEW_BITS fraction bits. Any values
 * are safe. Writes grey[PATCH_HEIGHT][PATCH_WIDTH]. */
void ert_cut(ert_path path, const ert_frame *frame, const int32_t *view, uint8_t *grey);

/* From grey to patch[PLANES][PATCH_HEIGHT][PATCH_WIDTH]. */
void ert_planes(ert_path path, const uint8_t *grey, int8_t *patch);

/* For the blur gate: writes the two sums of `edge_energies`. The polygon is int32 [corners][2], in
 * the view's patch. It has at least one corner, and any values are safe. */
void ert_edge_energies(ert_path path, const ert_frame *frame, const int32_t *view, const int32_t *polygon,
                       int32_t corners, int64_t *sums);

/* Completes one fish's shapes and verdicts, laid out as by ert_fit, from those of its starts. The
 * median is each coordinate's, over the starts with the lowest verdicts; of equals, the earliest. */
void ert_vote(int32_t points, int32_t per_fish, int32_t kept, int16_t *shapes, int64_t *verdicts);

/* Everything from a frame's pixels to each fish's landmarks: cut its view, align and judge each of
 * starts[per_fish][points][2], and let the `kept` best vote. 1 <= kept <= per_fish <= MAX_STARTS.
 *
 * `patches` is room for GROUP patches, or for `fish` if that is less. For each fish it writes
 * shapes[per_fish + 1][points][2], the last being the median, and verdicts[per_fish + 2], the last
 * two being the voters' sum and the sum of their distances from the median. */
void ert_fit(const ert_forests *regressor, const ert_forests *judge, ert_path path,
             const ert_frame *frame, const int32_t *views, int32_t fish, const int16_t *starts,
             int32_t per_fish, int32_t kept, int8_t *patches, int16_t *shapes, int64_t *verdicts);
