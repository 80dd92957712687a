/* A frame's fish in one call: patches, cascade, judge and vote. */
#include "patch.h"

#define PLANE_BYTES ((size_t)HEIGHT * WIDTH)

void ert_vote(int32_t points, int32_t per_fish, int32_t voters, int16_t *shapes, int64_t *verdicts) {
    const size_t columns = 2 * (size_t)points, starts = (size_t)per_fish, kept = (size_t)voters;
    int16_t sorted[ERT_MAX_STARTS][2 * ERT_MAX_POINTS];
    int64_t judged = 0, apart = 0;
    for (size_t start = 0; start < starts; start++) {
        size_t rank = 0;
        for (size_t other = 0; other < starts; other++) {
            rank += verdicts[other] < verdicts[start] + (other < start);
        }
        if (rank >= kept) continue;
        memcpy(sorted[rank], shapes + start * columns, columns * sizeof *shapes);
        judged += verdicts[start];
    }
    for (size_t first = 0; first < kept; first++) {
        for (size_t second = first + 1; second < kept; second++) {
            for (size_t column = 0; column < columns; column++) {
                const int16_t a = sorted[first][column], b = sorted[second][column];
                sorted[first][column] = a < b ? a : b, sorted[second][column] = a < b ? b : a;
            }
        }
    }
    const int16_t *median = memcpy(shapes + starts * columns, sorted[kept / 2], columns * sizeof *shapes);
    for (size_t rank = 0; rank < kept; rank++) {
        for (size_t column = 0; column < columns; column++) apart += abs(sorted[rank][column] - median[column]);
    }
    verdicts[starts] = judged, verdicts[starts + 1] = apart;
}

void ert_fit(const ert_forests *regressor, const ert_forests *judge, ert_path path,
             const ert_frame *frame, const int32_t *views, int32_t fish, const int16_t *starts,
             int32_t per_fish, int32_t kept, int8_t *patches, int16_t *shapes, int64_t *verdicts) {
    const size_t columns = (size_t)regressor->columns, each = (size_t)per_fish;
    const size_t starts_bytes = each * columns * sizeof *starts;
    uint8_t grey[PLANE_BYTES];
    int16_t moved[ERT_GROUP * ERT_MAX_STARTS * 2 * ERT_MAX_POINTS];
    int32_t sums[ERT_GROUP * ERT_MAX_STARTS];

    /* A group's patches and one stage's leaves share the cache. */
    for (; fish > 0; fish -= ERT_GROUP) {
        const int32_t count = fish < ERT_GROUP ? fish : ERT_GROUP;
        for (size_t one = 0; one < (size_t)count; one++, views += 6) {
            ert_cut(path, frame, views, grey);
            ert_fetcher next = one + 1 < (size_t)count ? ert_fetcher_of(frame, views + 6) : (ert_fetcher){0};
            ert_planes_fetching(path, grey, patches + one * ERT_PLANES * PLANE_BYTES, &next);
            memcpy(moved + one * each * columns, starts, starts_bytes);
        }
        ert_align(regressor, path, patches, count, per_fish, moved);
        ert_judge(judge, path, patches, count, per_fish, moved, sums);
        for (size_t one = 0; one < (size_t)count; one++) {
            memcpy(shapes, moved + one * each * columns, starts_bytes);
            for (size_t start = 0; start < each; start++) verdicts[start] = sums[one * each + start];
            ert_vote(regressor->points, per_fish, kept, shapes, verdicts);
            shapes += (each + 1) * columns, verdicts += each + 2;
        }
    }
}
