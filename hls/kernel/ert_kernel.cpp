// The top of the kernel: its ports, its RAMs, and the loops over rounds and stages.
#include "ert_kernel.h"

#include "forest.h"
#include "planes.h"
#include "shape.h"
#include "transfers.h"

static bool is_within(uint32_t value, uint32_t most) { return value >= 1 && value <= most; }

static fpga_status check(const fpga_round &round) {
    if (!is_within(round.points, FPGA_MAX_POINTS)) return FPGA_BAD_POINTS;
    if (!is_within(round.stages, FPGA_MAX_STAGES)) return FPGA_BAD_STAGES;
    if (!is_within(round.judge_stages, FPGA_MAX_STAGES)) return FPGA_BAD_STAGES;
    if (!is_within(round.trees, FPGA_MAX_TREES)) return FPGA_BAD_TREES;
    if (!is_within(round.judge_trees, FPGA_MAX_TREES)) return FPGA_BAD_TREES;
    if (!is_within(round.fish, FPGA_MAX_FISH)) return FPGA_BAD_FISH;
    if (!is_within(round.per_fish, FPGA_MAX_PER_FISH)) return FPGA_BAD_PER_FISH;
    if (!is_within(round.patches, round.fish)) return FPGA_BAD_PATCHES;
    return FPGA_DONE;
}

static LaneSet lanes_of(Count fish, Count per_fish) {
    LaneSet lanes = 0;
    for (int lane = 0; lane < LANES; lane++) {
#pragma HLS UNROLL
        lanes |= LaneSet(lane / STARTS < fish && lane % STARTS < per_fish) << lane;
    }
    return lanes;
}

static void sum_forest(const Word pairs[HALVES][2 * HALF_TREES], const Word thresholds[HALVES][HALF_TREES],
                       const Pixel pixels[HALVES][SLOTS][STARTS][ERT_POOL], Port leaves_low,
                       Port leaves_high, Offset first_word, Count leaf_words, Count trees, LaneSet lanes,
                       Sum sums[HALVES][SLOTS][STARTS][MAX_LEAF_WORDS][WORD_BYTES],
                       Checksum checksums[HALVES], bool are_pixels_sound[HALVES],
                       bool are_leaves_sound[HALVES]) {
    // The halves share no RAM and no port, so they run side by side.
#pragma HLS DATAFLOW
    sum_half(pairs[0], thresholds[0], pixels[0], leaves_low, first_word, leaf_words, trees, lanes,
             sums[0], checksums[0], are_pixels_sound[0], are_leaves_sound[0]);
    sum_half(pairs[1], thresholds[1], pixels[1], leaves_high, first_word, leaf_words, trees, lanes,
             sums[1], checksums[1], are_pixels_sound[1], are_leaves_sound[1]);
}

// The regressor's stages and then the judge's, which differ only in what their sums are for.
static void run_stages(Port pairs_low, Port pairs_high, Port thresholds_low, Port thresholds_high,
                       Port leaves_low, Port leaves_high, Port pools, const fpga_round &round,
                       const PatchWord patches[SLOTS][PATCH_WORDS], Point shapes[SLOTS][STARTS][MAX_POINTS],
                       int32_t verdicts[SLOTS][STARTS], Report &report) {
    Word pairs[HALVES][2 * HALF_TREES], thresholds[HALVES][HALF_TREES];
    // Each half of the trees in block RAMs of its own.
#pragma HLS ARRAY_PARTITION variable = pairs complete dim = 1
#pragma HLS ARRAY_PARTITION variable = thresholds complete dim = 1
#pragma HLS BIND_STORAGE variable = pairs type = ram_s2p impl = bram
#pragma HLS BIND_STORAGE variable = thresholds type = ram_s2p impl = bram
    Pixel pixels[HALVES][SLOTS][STARTS][ERT_POOL];
    // A small RAM with two read ports for every lane of either half.
#pragma HLS ARRAY_PARTITION variable = pixels complete dim = 1
#pragma HLS ARRAY_PARTITION variable = pixels complete dim = 2
#pragma HLS ARRAY_PARTITION variable = pixels complete dim = 3
#pragma HLS AGGREGATE variable = pixels compact = bit
#pragma HLS BIND_STORAGE variable = pixels type = ram_2p impl = lutram
    Sum sums[HALVES][SLOTS][STARTS][MAX_LEAF_WORDS][WORD_BYTES];
    // Likewise, and as wide as all the sums of a leaf's word.
#pragma HLS ARRAY_PARTITION variable = sums complete dim = 1
#pragma HLS ARRAY_PARTITION variable = sums complete dim = 2
#pragma HLS ARRAY_PARTITION variable = sums complete dim = 3
#pragma HLS ARRAY_RESHAPE variable = sums complete dim = 5
#pragma HLS BIND_STORAGE variable = sums type = ram_s2p impl = lutram
    Word mean[MAX_POINTS], pool[POOL_WORDS];
    // Wide and only 32 deep: block RAM would be nearly empty.
#pragma HLS BIND_STORAGE variable = mean type = ram_s2p impl = lutram
    Turn turns[SLOTS][STARTS];
#pragma HLS ARRAY_PARTITION variable = turns complete dim = 1
    Checksum pooled, walked[HALVES];
    bool are_pixels_sound[HALVES], are_leaves_sound[HALVES];
    // Registers, since processes that run side by side each write one.
#pragma HLS ARRAY_PARTITION variable = walked complete
#pragma HLS ARRAY_PARTITION variable = are_pixels_sound complete
#pragma HLS ARRAY_PARTITION variable = are_leaves_sound complete

    const Count points = round.points, fish = round.fish, per_fish = round.per_fish;
    const LaneSet lanes = lanes_of(fish, per_fish);
    Offset tree = round.first_tree, leaf_word = round.first_leaf_word;
    Offset pool_word = round.first_pool_word + points;
    load_summed<MAX_POINTS>(pools, round.first_pool_word, points, mean, pooled);
    report.read += pooled;
stages:
    for (Count stage = 0; stage < Count(round.stages + round.judge_stages); stage++) {
#pragma HLS LOOP_TRIPCOUNT min = 2 max = 2 * FPGA_MAX_STAGES
        const bool is_judging = stage >= Count(round.stages);
        const Count half_trees = ((is_judging ? round.judge_trees : round.trees) + 1) / HALVES;
        const Count leaf_words = is_judging ? 1 : 2 * points.to_int() / WORD_BYTES + 1;
        load_stage(pairs_low, pairs_high, thresholds_low, thresholds_high, pools, 2 * tree,
                   2 * half_trees, tree, half_trees, pool_word, pairs, thresholds, pool, pooled);
        const ap_uint<16> scale = pool[0];
    sample_starts:
        for (Count start = 0; start < per_fish; start++) {
#pragma HLS LOOP_TRIPCOUNT min = 1 max = STARTS
            fit_turns(mean, shapes, fish, start, points, turns);
            if (!sample_pool(pool, patches, shapes, turns, fish, start, pixels)) report.status = FPGA_BAD_RAM;
        }
        sum_forest(pairs, thresholds, pixels, leaves_low, leaves_high, leaf_word, leaf_words, half_trees,
                   lanes, sums, walked, are_pixels_sound, are_leaves_sound);
        report.read += pooled + walked[0] + walked[1];
        if (!are_pixels_sound[0] || !are_pixels_sound[1]) report.status = FPGA_BAD_RAM;
        if (!are_leaves_sound[0] || !are_leaves_sound[1]) report.status = FPGA_BAD_LEAF;
    move_starts:
        for (Count start = 0; start < per_fish; start++) {
#pragma HLS LOOP_TRIPCOUNT min = 1 max = STARTS
            if (is_judging) {
                judge_shapes(sums, scale, fish, start, verdicts);
            } else {
                move_shapes(sums, scale, turns, fish, start, points, shapes);
            }
        }
        tree += half_trees;
        leaf_word += half_trees * ERT_LEAVES * leaf_words;
        pool_word += POOL_WORDS;
    }
}

void ert_kernel(Port pairs_low, Port pairs_high, Port thresholds_low, Port thresholds_high,
                Port leaves_low, Port leaves_high, Port pools, Port jobs, Port results,
                uint32_t rounds) {
    // A bundle is one AXI master. The last three buffers are never read at the same time, so they
    // share one. vitis_hls.tcl gives every master its burst length and its reads in flight.
#pragma HLS INTERFACE m_axi port = pairs_low bundle = pairs0 offset = slave depth = COSIM_WORDS
#pragma HLS INTERFACE m_axi port = pairs_high bundle = pairs1 offset = slave depth = COSIM_WORDS
#pragma HLS INTERFACE m_axi port = thresholds_low bundle = thresholds0 offset = slave depth = COSIM_WORDS
#pragma HLS INTERFACE m_axi port = thresholds_high bundle = thresholds1 offset = slave depth = COSIM_WORDS
#pragma HLS INTERFACE m_axi port = leaves_low bundle = leaves0 offset = slave depth = COSIM_LEAF_WORDS
#pragma HLS INTERFACE m_axi port = leaves_high bundle = leaves1 offset = slave depth = COSIM_LEAF_WORDS
#pragma HLS INTERFACE m_axi port = pools bundle = batch offset = slave depth = COSIM_WORDS
#pragma HLS INTERFACE m_axi port = jobs bundle = batch offset = slave depth = COSIM_WORDS
#pragma HLS INTERFACE m_axi port = results bundle = batch offset = slave depth = COSIM_WORDS
    // Addresses, sizes and the handshake all in one register block, which is what PYNQ maps.
#pragma HLS INTERFACE s_axilite port = pairs_low bundle = control
#pragma HLS INTERFACE s_axilite port = pairs_high bundle = control
#pragma HLS INTERFACE s_axilite port = thresholds_low bundle = control
#pragma HLS INTERFACE s_axilite port = thresholds_high bundle = control
#pragma HLS INTERFACE s_axilite port = leaves_low bundle = control
#pragma HLS INTERFACE s_axilite port = leaves_high bundle = control
#pragma HLS INTERFACE s_axilite port = pools bundle = control
#pragma HLS INTERFACE s_axilite port = jobs bundle = control
#pragma HLS INTERFACE s_axilite port = results bundle = control
#pragma HLS INTERFACE s_axilite port = rounds bundle = control
#pragma HLS INTERFACE s_axilite port = return bundle = control
    // The Vitis flow would otherwise choose ap_ctrl_chain, which waits for an ap_continue.
#pragma HLS INTERFACE ap_ctrl_hs port = return

    PatchWord patches[SLOTS][PATCH_WORDS];
    // Several blocks deep, so the output needs registers of its own to meet 250 MHz.
#pragma HLS ARRAY_PARTITION variable = patches complete dim = 1
#pragma HLS AGGREGATE variable = patches compact = bit
#pragma HLS BIND_STORAGE variable = patches type = ram_s2p impl = bram latency = 3
    Point shapes[SLOTS][STARTS][MAX_POINTS];
    int32_t verdicts[SLOTS][STARTS];
    // The slots work at the same time.
#pragma HLS ARRAY_PARTITION variable = shapes complete dim = 1
#pragma HLS ARRAY_PARTITION variable = verdicts complete dim = 1

    Report report = {is_within(rounds, FPGA_MAX_ROUNDS) ? FPGA_DONE : FPGA_BAD_ROUNDS, 0, 0};
    // No address to write to comes from memory, so a spoilt round cannot make the kernel stray.
    Offset result_word = 1;
rounds:
    for (Count place = 0; place < Count(rounds) && report.status == FPGA_DONE; place++) {
#pragma HLS LOOP_TRIPCOUNT min = 1 max = FPGA_MAX_ROUNDS
        const fpga_round round = load_round(jobs, place, report);
        report.status = check(round);
        if (report.status != FPGA_DONE) break;
        load_shapes(jobs, round, shapes, verdicts, report);
    patches:
        for (Count slot = 0; slot < Count(round.patches); slot++) {
#pragma HLS LOOP_TRIPCOUNT min = 1 max = SLOTS
            const Offset grey_word = round.first_input_word + FPGA_START_WORDS + slot * FPGA_GREY_WORDS;
            make_planes(jobs, grey_word, slot, patches, report);
        }
        run_stages(pairs_low, pairs_high, thresholds_low, thresholds_high, leaves_low, leaves_high,
                   pools, round, patches, shapes, verdicts, report);
        result_word += store_shapes(results, result_word, round, shapes, verdicts, report);
    }
    store_report(results, report);
}
