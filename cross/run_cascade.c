/* Runs the native aligner without Python, so that its NEON path can be tested under qemu alone.
 *
 * In: for the regressor and then the judge, the fields of ert_forests; then fish, per_fish, the
 * patches and the shapes; then a frame's width, height, channels and pixels, and a view for each
 * fish; then a polygon's number of corners, and those. Each array follows its length in bytes, and
 * every number is an int32.
 * Out: the path taken, the judge's sums and the aligned shapes; then the patches, shapes and
 * verdicts of a whole fit, whose starts are the first fish's aligned shapes; then the edge energies
 * in the first view. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "ert_paths.h"

#define PAGE_BYTES 65536

static void take(void *to, size_t bytes) {
    if (fread(to, 1, bytes, stdin) != bytes) exit(2);
}

static int32_t number(void) {
    int32_t value;
    take(&value, sizeof value);
    return value;
}

/* Ends against a page that cannot be read, so that a vector load past the end is caught. */
static void *array(void) {
    const size_t bytes = (size_t)number(), usable = (bytes / PAGE_BYTES + 1) * PAGE_BYTES;
    char *pages = mmap(NULL, usable + PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages, usable, PROT_READ | PROT_WRITE) != 0) exit(2);
    take(pages + usable - bytes, bytes);
    return pages + usable - bytes;
}

static ert_forests forests(void) {
    ert_forests read;
    read.points = number(), read.stages = number(), read.trees = number(), read.columns = number();
    read.mean = array(), read.weights = array(), read.anchors = array(), read.planes = array();
    read.offsets = array(), read.splits = array(), read.leaves = array(), read.scales = array();
    return read;
}

int main(void) {
    const ert_forests regressor = forests(), judge = forests();
    const int32_t fish = number(), per_fish = number(), path = ert_best_path();
    const int8_t *patches = array();
    int16_t *shapes = array();
    int32_t sums[fish * per_fish];
    ert_judge(&judge, path, patches, fish, per_fish, shapes, sums);
    ert_align(&regressor, path, patches, fish, per_fish, shapes);
    fwrite(&path, sizeof path, 1, stdout);
    fwrite(sums, sizeof sums, 1, stdout);
    fwrite(shapes, 2 * sizeof *shapes * (size_t)regressor.points, (size_t)(fish * per_fish), stdout);

    ert_frame frame;
    frame.width = number(), frame.height = number(), frame.channels = number();
    frame.pixels = array(), frame.row_bytes = frame.channels * frame.width;
    const int32_t *views = array();
    int8_t cut[fish < ERT_GROUP ? fish : ERT_GROUP][ERT_PLANES][ERT_PATCH_HEIGHT][ERT_PATCH_WIDTH];
    int16_t fitted[fish][per_fish + 1][regressor.points][2];
    int64_t verdicts[fish][per_fish + 2];
    ert_fit(&regressor, &judge, path, &frame, views, fish, shapes, per_fish, (per_fish + 1) / 2,
            (int8_t *)cut, (int16_t *)fitted, (int64_t *)verdicts);
    fwrite(cut, sizeof cut, 1, stdout);
    fwrite(fitted, sizeof fitted, 1, stdout);
    fwrite(verdicts, sizeof verdicts, 1, stdout);

    const int32_t corners = number(), *polygon = array();
    int64_t energies[2];
    ert_edge_energies(path, &frame, views, polygon, corners, energies);
    fwrite(energies, sizeof energies, 1, stdout);
    return 0;
}
