// Half of one stage's trees, as a chain of four processes:
//
//     walk_trees -> list_leaves -> fetch_leaves -> add_leaves
//
// Each has one stream in and one out, so no choice of FIFO depths can deadlock the chain.
//
// A FIFO's output comes too late in a 4 ns cycle to decide whether a loop goes on. So each reader
// stays one item ahead and decides from registers alone, and each writer ends with a spare item.
#ifndef ERT_FOREST_H
#define ERT_FOREST_H

#include <hls_stream.h>

#include "types.h"

constexpr int MAX_WANTED = HALF_TREES * ERT_LEAVES;
constexpr int MAX_BEATS = MAX_WANTED * MAX_LEAF_WORDS;
// To read a lane's sums, add to them and write them back. No leaf holds the port for less.
constexpr int ADD_CYCLES = 3;

struct Reached {
    uint8_t leaves[LANES];
    uint16_t by_any;  // a bit for each leaf
};

struct Wanted {
    ap_uint<13> leaf;  // counted through this half of the stage
    LaneSet takers;
    bool is_last;
};
static_assert(MAX_WANTED <= 1 << 13, "Wanted names every leaf");

struct Leaf {
    LaneSet takers;
    uint8_t check;  // what its bytes add up to, which depends on its address
    bool is_of_first_tree;
};

struct LeafWord {
    Word values;
    Leaf leaf;
    bool is_last;
};

// The checksum is of the splits as they leave their RAMs, so that it covers those too.
static void walk_trees(const Word pairs[2 * HALF_TREES], const Word thresholds[HALF_TREES],
                       const Pixel pixels[SLOTS][STARTS][ERT_POOL], Count trees, LaneSet lanes,
                       hls::stream<Reached> &out, Checksum &checksum, bool &are_pixels_sound) {
    Checksum sum = 0;
    bool is_sound = true;
walk:
    for (Count tree = 0; tree < trees; tree++) {
        // A lane reads eight pixels through the two ports of its RAM. Going faster would gain
        // nothing: a tree holds the leaf port for as long.
#pragma HLS PIPELINE II = 4
#pragma HLS LOOP_TRIPCOUNT min = 1 max = HALF_TREES
        uint8_t first[WORD_BYTES], second[WORD_BYTES], threshold[WORD_BYTES];
        // Wires, so that every lane picks its own node in the same cycle.
#pragma HLS ARRAY_PARTITION variable = first complete
#pragma HLS ARRAY_PARTITION variable = second complete
#pragma HLS ARRAY_PARTITION variable = threshold complete
        const Word firsts = pairs[2 * tree], seconds = pairs[2 * tree + 1], limits = thresholds[tree];
        unpack(firsts, first);
        unpack(seconds, second);
        unpack(limits, threshold);
        sum += checksum_of(firsts) + checksum_of(seconds) + checksum_of(limits);
        Reached reached = {};
        for (int lane = 0; lane < LANES; lane++) {
#pragma HLS UNROLL
            if (!(lanes >> lane & 1)) continue;
            // With the root as node 1, a child is its parent with one more bit: no adder.
            unsigned node = 1;
            for (int level = 0; level < ERT_LEVELS; level++) {
#pragma HLS UNROLL
                const Pixel a = pixels[lane / STARTS][lane % STARTS][first[node]];
                const Pixel b = pixels[lane / STARTS][lane % STARTS][second[node]];
                is_sound &= a.parity == parity_of<8>(a.value) && b.parity == parity_of<8>(b.value);
                node = node << 1 | (a.value - b.value > int8_t(threshold[node]));
            }
            reached.leaves[lane] = node % ERT_LEAVES;
            reached.by_any |= 1 << node % ERT_LEAVES;
        }
        out.write(reached);
    }
    out.write({});
    checksum = sum;
    are_pixels_sound = is_sound;
}

// Names each leaf once, however many lanes reached it.
static void list_leaves(hls::stream<Reached> &in, Count trees, LaneSet lanes, hls::stream<Wanted> &out) {
    uint16_t waiting = 0;
    Reached reached = {}, next = in.read();
    Count tree = 0;
list:
    while (tree < trees) {
        // `waiting` feeds back through a choice and a subtraction: a cycle for each.
#pragma HLS PIPELINE II = 2
#pragma HLS LOOP_TRIPCOUNT min = 1 max = MAX_WANTED
        if (waiting == 0) {
            reached = next;
            next = in.read();
            waiting = reached.by_any;
        }
        uint8_t leaf = 0;
        for (int each = ERT_LEAVES - 1; each >= 0; each--) {
#pragma HLS UNROLL
            if (waiting >> each & 1) leaf = each;
        }
        waiting &= waiting - 1;
        LaneSet takers = 0;
        for (int lane = 0; lane < LANES; lane++) {
#pragma HLS UNROLL
            takers |= LaneSet(reached.leaves[lane] == leaf) << lane;
        }
        out.write({tree * ERT_LEAVES + leaf, takers & lanes, waiting == 0 && tree == trees - 1});
        if (waiting == 0) tree++;
    }
    out.write({0, 0, false});
}

// Leaves lie scattered, so no burst could be inferred. Requests run ahead of the reads to hide
// the memory's latency, but never by more than the adapter holds, which would deadlock it.
static void fetch_leaves(hls::stream<Wanted> &in, Port leaves, Offset first_word, Count leaf_words,
                         hls::stream<LeafWord> &out) {
    static_assert(READS_IN_FLIGHT == 1 << 4, "the ring's indices wrap by overflow");
    Leaf ring[READS_IN_FLIGHT];
    // Registers, since an entry may be read in the cycle that writes it.
#pragma HLS ARRAY_PARTITION variable = ring complete
    ap_uint<4> newest = 0, oldest = 0;
    ap_uint<5> in_flight = 0;
    ap_uint<3> index = 0;
    bool is_all_requested = false;
    Wanted next = in.read();
fetch:
    while (!is_all_requested || in_flight != 0) {
        // One request and one beat per cycle; they use different AXI channels.
#pragma HLS PIPELINE II = 1
#pragma HLS LOOP_TRIPCOUNT min = 1 max = MAX_BEATS
        if (!is_all_requested && in_flight < READS_IN_FLIGHT) {
            const Wanted wanted = next;
            next = in.read();
            const Offset at = first_word + wanted.leaf * leaf_words;
            leaves.read_request(at, leaf_words);
            ring[newest++] = {wanted.takers, uint8_t(at + (at >> 8) + (at >> 16)), wanted.leaf < ERT_LEAVES};
            is_all_requested = wanted.is_last;
            in_flight++;
        }
        if (is_all_requested || in_flight == READS_IN_FLIGHT) {
            const bool ends_leaf = index == leaf_words - 1;
            out.write({leaves.read(), ring[oldest], ends_leaf && in_flight == 1});
            if (ends_leaf) {
                index = 0;
                oldest++;
                in_flight--;
            } else {
                index++;
            }
        }
    }
    out.write({0, {}, false});
}

// Every lane takes exactly one leaf of the first tree, so the sums need no clearing.
static void add_leaves(hls::stream<LeafWord> &in, Count leaf_words,
                       Sum sums[SLOTS][STARTS][MAX_LEAF_WORDS][WORD_BYTES], bool &are_leaves_sound) {
    const Count last_index = leaf_words < ADD_CYCLES ? Count(ADD_CYCLES - 1) : Count(leaf_words - 1);
    bool is_last = false, is_sound = true;
    uint8_t residue = 0;
    ap_uint<3> index = 0;
    LeafWord next = in.read();
add:
    while (!is_last) {
        // Keeps up with the port. A short leaf idles, so that no sum is read before it is written.
#pragma HLS PIPELINE II = 1
#pragma HLS DEPENDENCE variable = sums inter RAW distance = ADD_CYCLES true
#pragma HLS LOOP_TRIPCOUNT min = 1 max = MAX_BEATS
        if (index < leaf_words) {
            const LeafWord word = next;
            next = in.read();
            uint8_t values[WORD_BYTES];
            // Wires, to all 16 adders of every lane.
#pragma HLS ARRAY_PARTITION variable = values complete
            unpack(word.values, values);
            uint8_t total = index == 0 ? -word.leaf.check : 0;
            for (int i = 0; i < WORD_BYTES; i++) total += values[i];
            is_sound &= index != 0 || residue == 0;
            residue += total;
            for (int lane = 0; lane < LANES; lane++) {
                if (!(word.leaf.takers >> lane & 1)) continue;
                for (int i = 0; i < WORD_BYTES; i++) {
                    Sum &sum = sums[lane / STARTS][lane % STARTS][index][i];
                    sum = (word.leaf.is_of_first_tree ? 0 : sum.to_int()) + int8_t(values[i]);
                }
            }
            is_last = word.is_last;
        }
        index = index == last_index ? 0 : index.to_int() + 1;
    }
    are_leaves_sound = is_sound && residue == 0;
}

static void sum_half(const Word pairs[2 * HALF_TREES], const Word thresholds[HALF_TREES],
                     const Pixel pixels[SLOTS][STARTS][ERT_POOL], Port leaves, Offset first_word,
                     Count leaf_words, Count trees, LaneSet lanes,
                     Sum sums[SLOTS][STARTS][MAX_LEAF_WORDS][WORD_BYTES], Checksum &checksum,
                     bool &are_pixels_sound, bool &are_leaves_sound) {
    // Later trees are walked while the leaves of earlier ones are still on the bus.
#pragma HLS DATAFLOW
    hls::stream<Reached> reached("reached");
    hls::stream<Wanted> wanted("wanted");
    // Trees differ in how many leaves they need; this slack keeps the port busy across them.
#pragma HLS STREAM variable = reached depth = 32
#pragma HLS STREAM variable = wanted depth = 32
    // Wide and shallow: block RAM would be nearly empty.
#pragma HLS BIND_STORAGE variable = reached type = fifo impl = srl
#pragma HLS BIND_STORAGE variable = wanted type = fifo impl = srl
    hls::stream<LeafWord> words("words");
    walk_trees(pairs, thresholds, pixels, trees, lanes, reached, checksum, are_pixels_sound);
    list_leaves(reached, trees, lanes, wanted);
    fetch_leaves(wanted, leaves, first_word, leaf_words, words);
    add_leaves(words, leaf_words, sums, are_leaves_sound);
}

#endif
